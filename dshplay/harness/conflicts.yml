# The community's restart, resume and power plugins, and which of them cannot share a harness.
# From reading their source and documentation; none was run.
#
# A plugin is known by its package and holds roles. `dshplay` stands for a dsh_service, and `dshplay-power`
# for a dsh_power_policy. A conflict needs two different holders, one for each of its roles.
plugins:
  dshplay: [supervises, prompts, rearms, restarts, loads]
  dshplay-power: [powers]
  '@dsh-external/dsh-launcher': [relaunches, prompts, restarts, loads, continues]
  dsh-phoenix: [supervises, restarts-unit, rearms, restarts]
  dsh-smart-restart: [supervises, restarts-unit, prompts, restarts]
  dsh-self-restart: [prompts, restarts, loads]
  dsh-autoresume: [prompts, loads]
  dsh-goal-restart: [rearms, rearms-on-load]
  dsh-power-after-task: [powers, forgets-on-restart]

# The first that fits a pair is reported.
conflicts:
  - roles: [relaunches, supervises]
    severity: error
    result: both own the process, and race for its port
  - roles: [restarts-unit, restarts-unit]
    severity: error
    result: one assumes a user unit and the other a system unit, so one of them cannot restart
  - roles: [restarts-unit, supervises]
    severity: error
    result: one restarts the unit without a drain, and both bring the work back
  - roles: [prompts, prompts]
    severity: error
    result: a session can be told twice to continue
  - roles: [powers, powers]
    severity: warning
    result: one can switch the machine off while the other still waits
  - roles: [rearms, rearms]
    severity: warning
    result: one re-arms goals that the other's limits have stopped
  - roles: [rearms-on-load, prompts]
    severity: warning
    result: a goal round and a continue turn both run
  - roles: [forgets-on-restart, continues]
    severity: warning
    result: the pause before an automatic continuation looks like the end of the task, and a restart erases the arm
  - roles: [forgets-on-restart, restarts]
    severity: warning
    result: a restart erases the arm, and the machine stays on

# One plugin, in the wrong place or half set up. `when` names a test in checks/conflicts.py.
conditions:
  - {plugin: dsh-smart-restart, when: canary-with-resumer, severity: error,
     result: its canary boots beside the live harness and can resume real sessions, fix: 'set `canary: false`'}
  - {plugin: dsh-phoenix, when: no-state-file, severity: warning,
     result: it resumes nothing without DSH_PHOENIX_STATE_FILE, fix: "set that in the service's environment"}
  - {plugin: dsh-autoresume, when: no-target, severity: warning,
     result: it resumes nothing without a real targetSessionId, fix: set that in its config}
  - {plugin: dsh-self-restart, when: not-desktop, severity: error,
     result: it can only restart a Desktop build, fix: 'use dsh_resume_rules with `self_restart: true`'}
  - {plugin: dsh-power-after-task, when: not-windows, severity: error,
     result: its actions only work on Windows, fix: use dsh_power_policy}
  - {plugin: dsh-phoenix, when: has-config, severity: warning,
     result: "it ignores its row's config", fix: "set DSH_PHOENIX_* in the service's environment"}
  - {plugin: dsh-goal-restart, when: has-config, severity: warning,
     result: "it has no settings, and ignores its row's config", fix: remove the config}
