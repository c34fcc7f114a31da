use std::io::{Read, Write as _};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::*;
use crate::store::backup::{UNSAVED, of_schema};
use crate::store::database::migrator;

on_both_databases![
    a_backup_goes_to_sqlite_and_back_unchanged,
    a_damaged_backup_changes_nothing,
    an_older_database_and_its_backup_are_brought_up_to_date,
    no_table_or_column_is_left_out,
];

async fn backup_of(database: &Database) -> Vec<u8> {
    let mut bytes = Vec::new();
    back_up(&database.address(), &mut bytes).await.unwrap();
    bytes
}

async fn restore(database: &Database, bytes: &[u8]) -> std::result::Result<Contents, BackupError> {
    Backup::open(bytes)?.restore(&database.open().await.unwrap(), &[]).await
}

fn unpack(bytes: &[u8]) -> String {
    let mut text = String::new();
    GzDecoder::new(bytes).read_to_string(&mut text).unwrap();
    text
}

fn pack(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

/// Apart from those that hold an epoch.
async fn rows_of(database: &Database) -> Vec<String> {
    let (cluster, text) =
        (database.open().await.unwrap().cluster, unpack(&backup_of(database).await));
    let rows = text.lines().filter(|line| line.starts_with('[') && !line.contains(&cluster.0));
    let mut rows: Vec<_> = rows.map(str::to_owned).collect();
    rows.retain(|row| !row.starts_with(r#"["restored","#));
    rows.sort();
    rows
}

async fn fill(database: &Database) -> Store {
    let (store, mut rig) = with_rig(database).await;
    rig.connect("agent", &["node"], &[]).unwrap();
    rig.submit(JOB).unwrap();
    store.commit(&rig.take_writes()).await.unwrap();
    let api = Token::new(TokenKind::Api, rig.account.id);
    let session =
        Token { parent: Some(api.secret.clone()), ..Token::new(TokenKind::Session, api.user) };
    for token in [api, session] {
        store.add_token(&token, Timestamp(u64::MAX)).await.unwrap();
    }
    let keep_s = [(slotwise_api::Kept::Runs, Some(Seconds(1)))].into();
    store.set_retention(&slotwise_api::RetentionChange { keep_s }).await.unwrap();
    // More than one statement's worth, of text that needs every kind of escape.
    let awkward = "'\"\\u0000\\\n\t\u{1}é🦀[1]".repeat(30_000);
    for name in ["null", "010", "{}"] {
        store.set_fact(name, Some(&awkward)).await.unwrap();
    }
    store
}

async fn a_backup_goes_to_sqlite_and_back_unchanged(database: Database) {
    let old = fill(&database).await;
    let (before, sqlite) =
        (rows_of(&database).await, Database::Sqlite(tempfile::tempdir().unwrap()));
    assert_eq!(restore(&sqlite, &backup_of(&database).await).await.unwrap().runs, 1);
    let times = sqlite.open().await.unwrap().retention().await.unwrap().keep_s;
    assert_eq!(times, [(slotwise_api::Kept::Runs, None)].into());
    user(&database.open().await.unwrap(), "latecomer", &[]).await;
    restore(&database, &backup_of(&sqlite).await).await.unwrap();

    assert!(rows_of(&database).await == before);
    assert!(matches!(old.set_fact("late", None).await, Err(Error::Superseded)));
    let new = database.open().await.unwrap();
    assert_eq!((new.cluster(), new.recover().await.unwrap().runs.len()), (old.cluster(), 1));
}

async fn a_damaged_backup_changes_nothing(database: Database) {
    user(&fill(&database).await, "early", &[]).await;
    let whole = backup_of(&database).await;
    let text = unpack(&whole);
    user(&database.open().await.unwrap(), "latecomer", &[]).await;
    let before = rows_of(&database).await;
    for (bytes, expected) in [
        (b"hello".to_vec(), "is not a file that"),
        (whole[..whole.len() - 3].to_vec(), "damaged or cut short"),
        (pack(&text[..text.rfind("{\"table\"").unwrap()]), "it ends early"),
        (pack(&text.replace("\"early\"", "\"eerie\"")), "rows have changed"),
        (pack(&text.replacen("\"schema\":", "\"schema\":99", 1)), "newer version"),
    ] {
        let message = restore(&database, &bytes).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    assert!(rows_of(&database).await == before);
}

async fn an_older_database_and_its_backup_are_brought_up_to_date(database: Database) {
    let older = Database::Sqlite(tempfile::tempdir().unwrap());
    let Ok(Connections::Sqlite(sqlite)) = older.address().connect().await else { panic!() };
    migrator().run_to(1, &sqlite.pool).await.unwrap();
    let rows = "INSERT INTO cluster VALUES (1, 'old', 9000000000000000);
         INSERT INTO users (id, name, role) VALUES (1, 'ada', 'admin')";
    sqlx::raw_sql(rows).execute(&sqlite.pool).await.unwrap();

    restore(&database, &backup_of(&older).await).await.unwrap();
    for database in [database, older] {
        let store = database.open().await.unwrap();
        assert!(store.epoch() > 9_000_000_000_000_000);
        assert_eq!(store.accounts().await.unwrap()[0].user.name.as_str(), "ada");
        let read = |row: &Row| row.get::<String>("later");
        assert_eq!(store.all(sql("SELECT later FROM users"), read).await.unwrap(), ["added"]);
    }
}

async fn no_table_or_column_is_left_out(database: Database) {
    let store = database.open().await.unwrap();
    let catalogue = sql(match database {
        Database::Sqlite(_) => {
            "SELECT t.name AS of, c.name, c.type FROM sqlite_master t, pragma_table_xinfo(t.name) c
             WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%'"
        }
        Database::Postgres(_) => {
            "SELECT table_name::text AS of, column_name::text AS name, upper(data_type) AS type
             FROM information_schema.columns WHERE table_schema = current_schema()"
        }
    });
    let read =
        |row: &Row| Ok::<[String; 3], _>([row.get("of")?, row.get("name")?, row.get("type")?]);
    let mut real = store.all(catalogue, read).await.unwrap();
    real.retain(|[table, ..]| !UNSAVED.contains(&table.as_str()));
    real.sort();
    let tables = of_schema(MIGRATIONS.len() as u64).await.unwrap();
    let mut saved: Vec<_> = tables.iter().flat_map(|table| table.catalogue()).collect();
    saved.sort();
    assert_eq!(saved, real);
}
