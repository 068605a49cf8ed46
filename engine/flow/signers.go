package flow

import (
	"cmp"
	"slices"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// A Signer is a signature that some data's label rests on, and that could be revoked:
// an adapter's, or an authority's on the declaration Claim.
type Signer struct {
	KeyID keys.ID `json:"kid"`
	// Revision is empty if there was none, or if the data stands for several.
	Revision string        `json:"revision,omitzero"`
	Claim    trust.ClaimID `json:"claim,omitzero"`
}

// Signers returns those of all the sources, in order and without repeats.
func (ss Sources) Signers() (all []Signer) {
	for i := range ss {
		ss[i].Signatures(func(key keys.ID, _ string) {
			all = append(all, Signer{KeyID: key, Revision: ss[i].Origin.Revision})
		})
		for _, declaration := range ss[i].Declarations {
			if claimed, err := capability.InspectDeclaration(declaration.Signed); err == nil {
				all = append(all, Signer{KeyID: claimed.KeyID, Claim: declaration.ID})
			}
		}
	}
	slices.SortFunc(all, func(a, b Signer) int {
		return cmp.Or(slices.Compare(a.KeyID[:], b.KeyID[:]), cmp.Compare(a.Revision, b.Revision),
			slices.Compare(a.Claim[:], b.Claim[:]))
	})
	return slices.Compact(all)
}
