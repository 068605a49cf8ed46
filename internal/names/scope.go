package names

import "strings"

// Scope joins names such as an owner and a repository, in lower case. It returns "" unless each
// is plain, so that no two lists of names give the same scope but for their case.
func Scope(parts ...string) string {
	plain := func(c byte) bool { return isToolByte(c) && c != '/' && c != ':' }
	for _, part := range parts {
		if !spelled(part, 100, plain) || strings.Trim(part, ".") == "" {
			return ""
		}
	}
	return strings.ToLower(strings.Join(parts, "/"))
}
