//! `slotwise team`

use slotwise_api::{NewInvitation, Role};

use crate::failure::Result;
use crate::login;
use crate::output::Output;
use crate::table::{Table, moment, plain, row};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List your teams, or all of them for an admin
    List,
    /// Create a team (admins only)
    Create { team: String },
    /// List a team's members
    Members { team: String },
    /// Add a user to a team, or change their role in it (its leads only)
    Add {
        team: String,
        user: String,
        /// Their role: viewer, member or lead
        #[arg(long, default_value_t = Role::Member, value_parser = role)]
        role: Role,
    },
    /// Take a user out of a team (its leads only)
    Remove { team: String, user: String },
    /// Print a link with which one person joins a team, within a week (its leads only)
    Invite {
        team: String,
        /// Whom it is for. They choose their own user name
        invitee: String,
        /// Their role: viewer, member or lead
        #[arg(long, default_value_t = Role::Member, value_parser = role)]
        role: Role,
    },
    /// List a team's open invitations (its leads only)
    Invitations { team: String },
    /// Withdraw an invitation, by the id that `invitations` shows (its leads only)
    Withdraw { team: String, id: String },
}

fn role(word: &str) -> std::result::Result<Role, &'static str> {
    let found = Role::ALL.into_iter().find(|role| role.as_str() == word);
    found.ok_or("a role is viewer, member or lead")
}

pub async fn run(command: Command, output: Output) -> Result {
    let api = login::connect()?;
    match command {
        Command::List => {
            let user = api.me().await?;
            output.show(&api.teams().await?, |teams| {
                let role =
                    |id| user.role_in(id).filter(|_| !user.admin).map_or("admin", Role::as_str);
                let rows = teams.iter().map(|team| row![team.name, role(team.id)]);
                Table::new(&["Team", "Your role"], rows)
            });
        }
        Command::Create { team } => {
            api.create_team(&team.as_str().into()).await?;
            output.done(format!("Created team {team}"));
        }
        Command::Members { team } => output.show(&api.members(&team.into()).await?, |members| {
            let rows = members.iter().map(|member| row![member.name, member.role]);
            Table::new(&["User", "Role"], rows)
        }),
        Command::Add { team, user, role } => {
            api.set_member(&team.as_str().into(), &user.as_str().into(), role).await?;
            output.done(format!("{user} is a {role} of {team}"));
        }
        Command::Invite { team, invitee, role } => {
            let link = api.invite(&team.into(), &NewInvitation { invitee, role }).await?;
            output.show(&link, |link| &link.url);
        }
        Command::Invitations { team } => {
            output.show(&api.invitations(&team.into()).await?, |open| {
                let rows = open.iter().map(|one| {
                    row![one.id, plain(&one.invitee), one.role, one.inviter, moment(one.expires_at)]
                });
                Table::new(&["Invitation", "For", "Role", "From", "Expires"], rows)
            })
        }
        Command::Withdraw { team, id } => {
            api.withdraw_invitation(&team.into(), &id).await?;
            output.done(format!("Withdrew invitation {id}"));
        }
        Command::Remove { team, user } => {
            api.remove_member(&team.as_str().into(), &user.as_str().into()).await?;
            output.done(format!("Took {user} out of {team}"));
        }
    }
    Ok(())
}
