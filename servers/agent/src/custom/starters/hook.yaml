# Save as ~/.openaf-mini-a/hooks/no-push.yaml
event: before_shell # before_ or after_, with goal, tool or shell
command: |
  case "$MINI_A_SHELL_COMMAND" in
    *"git push"*) echo "Pushing is for people."; exit 1 ;;
  esac
failBlocks: true # A failure stops what was about to happen
injectOutput: false # Whether the model sees the output
timeout: 5000
# toolFilter: read-file,write-file
# env: {NAME: value}
