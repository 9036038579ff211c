harness_version: 0.2.1rc2
gateway_url: https://llm.example/v1
gateway_key: "{{ lookup('env', 'GATEWAY_API_KEY') }}"
default_model: team-large
port: 3080
