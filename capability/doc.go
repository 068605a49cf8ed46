// Package capability holds the two signed ways to let data past a gate: a
// sanitizer's declaration, and a person's approval of one denied call.
//
// The rule: a signature alone releases nothing. A claim is checked against the
// current trust bundle each time it is used, for the one sink it is used at.
//
//	signed, id, err := capability.Declare(authority, capability.Terms{
//		Pin: pin, Adapter: "escaper", Tool: "html/escape",
//		Removes: []string{"web"}, Sinks: []string{"page/render"},
//		Expires: time.Now().Add(30 * 24 * time.Hour),
//	})
//
// The sanitizer puts signed in its seals, and id is what an operator revokes.
// The engine package does the checking; most programs only sign.
package capability
