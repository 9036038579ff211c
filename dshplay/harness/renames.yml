# What releases have changed that a user's files may name. An entry applies when the release at hand shows the
# change, whatever its version. `since` only rules out releases from before the old name. Packages lack
# `@deepseek-ai/dsh-`. An entry with `by_hand` is reported and never applied.

# A plugin that has a new name, or with no `to`, none. `row` and `to_row` are its ids in the harness's own bundles.
plugins:
  - {plugin: invariants, row: invariants}
  - {plugin: session/invariant, row: session-invariant}
  - {plugin: agent/invariant, row: agent-invariant}
  - {plugin: scope/invariant, row: scope-invariant}
  - {plugin: agent-loop/invariant, row: agent-loop-invariant}
  - {plugin: tool-subagent-control/list-agents, row: tool-subagent-list-agents, merged_into: tool-subagent-control}
  - {plugin: experimental-agent-team, to: agent-team}
  - {plugin: experimental-tool-agent-team, to: tool-agent-team}
  - {plugin: experimental-client-ui-agent-team, to: client-ui-agent-team}
  - {plugin: client-ui-deepseek-model-label-1017, row: ui-deepseek-model-label-1017, since: 0.2.1-rc.2}
  - {plugin: tool-working-directory, row: tool-working-directory, since: 0.2.1-rc.2}
  - {plugin: tool-executor-native, to: tool-registry-native, row: tool-executor-native, to_row: tool-registry-native}
  - {plugin: tool-executor-ptc, to: tool-registry-ptc, row: tool-executor-ptc, to_row: tool-registry-ptc}
  - {plugin: tool-office, to: tool-document, row: tool-office, to_row: tool-document}
  - {plugin: tool-cordis/host, row: cordis-inspect-providers, since: 0.2.1-rc.2}
  - plugin: experimental-ptc-runtime-python
    to: ptc-runtime-node
    by_hand: use that plugin, and rewrite the Python programs

# A config key that a plugin's schema no longer has. With `to_row` it has moved to that row.
keys:
  - {plugin: tool-subagent, key: backgroundMode}
  - {plugin: tool-subagent, key: enableRunInBackground}
  - {plugin: tool-subagent, key: persona, by_hand: "put it in a preset, and name that with agentPreset"}
  - {plugin: tool-subagent, key: toolFilter, by_hand: "choose the tools in a preset, and name that with agentPreset"}
  - {plugin: tool-subagent, key: modelSelectionSettings, by_hand: "use modelSelection, and modelDiscovery on one row"}
  - {plugin: agent-instructions, key: dshHome, by_hand: set DSH_HOME}
  - {plugin: web-app, key: trustedHosts, by_hand: add them to trustedHosts of the row connection}
  - {plugin: tools, key: mode, by_hand: switch on the row for the native or the ptc tools}
  - {plugin: tools, key: maxParallelSubCalls, by_hand: set it on the row for the ptc tools}
  - {plugin: agent-team, key: maxMembers}
  - {plugin: agent-team, key: maxMessageBytes}
  - {plugin: agent-team, key: disposalTimeoutMs}
  - {plugin: web-deepseek-api, key: baseURL, by_hand: "use searchBaseURL, and its like for fetching"}
  - {plugin: web-deepseek-api, key: apiKeyEnv, by_hand: "use searchApiKeyEnv, and its like for fetching"}
  - {plugin: web-deepseek-api, key: apiKey, by_hand: "store it as a credential, and name that with searchApiKeyEnv"}
  - {plugin: client-connection, key: cookieMaxAgeDays, to_row: authentication-token}

# A service, in `inject` and in `!!js`.
services:
  - {service: webRuntime, to: webStartup}

# A provider of llm-pi-ai's catalog.
providers:
  - {provider: azure-openai-responses, to: azure, since: 0.2.1-rc.1}

# A bundle whose rows have become part of the harness's other bundles.
bundles:
  - {bundle: experimental-schedule-bundle, since: 0.2.1-alpha.1}
  - {bundle: experimental-agent-team-profile, since: 0.2.1-rc.2}
  - {bundle: personalized-recommendations, since: 0.2.1-rc.2}
