package names

import "regexp"

// ValuePattern matches the id of a held value, with the part number and the JSON Pointer that may
// follow it. The pointer may have only letters, digits and _~-/, so that it ends where the prose
// around it resumes.
const ValuePattern = `v[0-9a-f]{20}(?:\.[0-9]+)?(?:/[\w~-]+)*`

// ReferenceInText finds a reference in its string form. The submatch is the id.
var ReferenceInText = regexp.MustCompile(`\$labelseal:(` + ValuePattern + `)`)

// ReferencePrefix and an id make a string that refers to a held value.
const ReferencePrefix = "$labelseal:"
