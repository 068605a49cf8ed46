package names

// User stands, in a policy, for the name of a session's user.
const User = "$user"

// PrivateReader may read what an MCP server marks as private, without saying to whom.
const PrivateReader = "private"
