package agent

// Programs are the process names of the known agents and of their helpers, with spaces between them.
// A post-mortem may report these names, since no task chose them.
const Programs = "openclaw claw-bridge claude codex harness-server"
