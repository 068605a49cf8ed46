package names

import "regexp"

// ValuePattern matches the id of a held value, with the part number and the JSON
// Pointer that may follow it. In prose, a pointer ends at the first space or stop.
const ValuePattern = `v[0-9a-f]{20}(?:\.[0-9]+)?(?:/[\w~-]+)*`

// ReferenceInText finds a reference in its string form. The submatch is the id.
var ReferenceInText = regexp.MustCompile(`\$labelseal:(` + ValuePattern + `)`)
