// Package lattice defines information-flow labels, and the ceilings that
// admit them.
//
// The rule: a missing label is TOP, never clean. The zero [Label] is TOP, and
// so is a JSON field that is absent or null. Only a label that is present and
// empty is BOTTOM.
//
//	var result struct{ Label lattice.Label }
//	json.Unmarshal([]byte(`{}`), &result)           // TOP: nobody gave a verdict
//	json.Unmarshal([]byte(`{"Label":[]}`), &result) // BOTTOM: inspected, and clean
//
// Any other label is a pair. Its taints say who may have influenced the data,
// and its readers say who may see it. [Label.Join] takes the union of the
// taints and the intersection of the readers, so mixing data only raises it.
package lattice
