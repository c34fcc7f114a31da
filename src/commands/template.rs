//! `slotwise template`

use std::path::PathBuf;

use anyhow::anyhow;
use slotwise_api::{NewTemplateVersion, Submission, TemplateVersion};
use slotwise_spec::{Format, Overrides};
use slotwise_units::TeamName;

use crate::assignments::OverrideArgs;
use crate::failure::{Failure, Result};
use crate::job_folder;
use crate::job_source::JobSource;
use crate::login::{self, Api};
use crate::output::{Output, note};
use crate::table::{Table, listed, moment, plain, row};
use crate::template_name::TemplateName;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your teams' templates, or one template's versions
    List {
        #[arg(value_name = "[TEAM/]NAME")]
        template: Option<TemplateName>,
    },
    /// Print a template's text
    Show {
        #[arg(value_name = "[TEAM/]NAME[@VERSION]")]
        template: TemplateName,
    },
    /// Publish a job as a template, or as its next version (leads only)
    Publish(Publish),
    /// Delete a template with all of its versions (leads only)
    Delete {
        #[arg(value_name = "[TEAM/]NAME")]
        template: TemplateName,
    },
}

#[derive(clap::Args)]
pub struct Publish {
    /// The team may be left out if you lead only one
    #[arg(value_name = "[TEAM/]NAME")]
    template: TemplateName,
    /// A workflow file, a job's config.yaml or a job's folder
    path: PathBuf,
    /// What it is for, or what has changed
    #[arg(short = 'm', long, default_value = "", hide_default_value = true)]
    note: String,
    /// The pool that it goes to, unless its user chooses another
    #[arg(short, long)]
    pool: Option<String>,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// The command for a job config that has none
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::List { template: None } => output.show(&api.templates().await?, |all| table(all)),
        Command::List { template: Some(template) } => {
            let TemplateVersion { team, name, .. } = template.whole()?.latest(&api, None).await?;
            output.show(&api.template_versions(&team, &name).await?, |all| table(all));
        }
        Command::Show { template } => {
            let (_, job) = template.fetch(&api, None).await?;
            output.show(&job, |job| printable(&job.text));
            let files: Vec<_> = job.files.keys().chain(job.stored_files.keys()).collect();
            if !output.json && !files.is_empty() {
                note(plain(&format!("Its files: {}", listed(files))));
            }
        }
        Command::Publish(args) => output.show(&publish(&api, args).await?, |new| {
            format!("Published {}@{} for team {}", new.name, new.version, new.team)
        }),
        Command::Delete { template } => {
            let TemplateVersion { team, name, .. } = template.whole()?.latest(&api, None).await?;
            api.delete_template(&team, &name).await?;
            output.done(format!("Deleted template {name} of team {team}"));
        }
    }
    Ok(())
}

async fn publish(api: &Api, args: Publish) -> Result<TemplateVersion> {
    let TemplateName { team, name, .. } = args.template.whole()?;
    let team = match team {
        Some(team) => team,
        None => only_team_led(api).await?,
    };
    let (source, overrides) = (JobSource::load(&args.path)?, Overrides::from(args.overrides));
    let checked = slotwise_spec::check(&source.source(&overrides, &args.command));
    if !checked.lacks_only_values() {
        return Err(Failure::invalid(&source.path, &source.text, &checked.diagnostics));
    }
    let folder = match checked.format {
        Format::Job => Some(job_folder::upload(api, &source.folder).await?),
        Format::Workflow => None,
    };
    let pool = args.pool.map(Into::into);
    let job = Submission { folder, pool, ..source.into_submission(overrides, args.command) };
    Ok(api.publish_template(&team, &name, &NewTemplateVersion { note: args.note, job }).await?)
}

async fn only_team_led(api: &Api) -> Result<TeamName> {
    let user = api.me().await?;
    let led: Vec<_> = user.teams.iter().filter(|team| user.leads(team.id)).collect();
    match led.as_slice() {
        [only] => Ok(only.name.clone()),
        [] if !user.admin => {
            Err(anyhow!("only a team's lead may publish a template, and {} leads none", user.name)
                .into())
        }
        _ => Err(Failure::Usage("say which team it is for, as TEAM/NAME".to_owned())),
    }
}

fn table(versions: &[TemplateVersion]) -> Table {
    let rows = versions.iter().map(|it| {
        row![it.name, it.team, it.version, moment(it.published_at), it.author, plain(&it.note)]
    });
    Table::new(&["Template", "Team", "Version", "Published", "By", "Note"], rows)
}

/// Another person wrote it, so it must not be able to drive the terminal.
fn printable(text: &str) -> String {
    text.trim_end().replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "")
}
