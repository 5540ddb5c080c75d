version: 1
hub: grpcs://hub.example.com:7070
workspace: ~/work
repos:
  - acme/api
  - acme/web=site
tools: [git, "node>=22.19"]
env: [ANTHROPIC_API_KEY]
fallbacks: [openai/gpt-5]
model_timeout: 90s
restart: on-failure
sidecars:
  - bridge=claw-bridge --name 'a b'
detach: true
log_limit: 16MiB
