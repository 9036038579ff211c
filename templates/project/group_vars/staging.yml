default_model: team-small
