package testkit

// PassProbe starts a command agent's line, so that the rest of it sees only the
// calls of rounds, and may fail, hang or count them.
const PassProbe = `[ "$MOOT_PURPOSE" != probe ] || { echo ready; exit; }; `
