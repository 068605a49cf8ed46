package names

// User stands, in a policy, for the name of a session's user.
const User = "$user"
