package testvectors_test

import (
	"encoding/hex"
	"errors"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

type claimVector struct {
	Name       string         `json:"name"`
	Now        int64          `json:"now"`
	Sink       string         `json:"sink"`
	Input      jsontext.Value `json:"input"`
	Claim      hexBytes       `json:"claim"`
	Diagnostic string         `json:"diagnostic"`
	Expect     any            `json:"expect"`
}

func runClaims(t *testing.T, name string, run func(claimVector, *trust.Bundle, time.Time) (map[string]any, error)) {
	bundle, vectors := loadSigned[claimVector](t, name)
	for _, v := range vectors {
		t.Run(v.Name, func(t *testing.T) {
			got, err := run(v, bundle, time.Unix(v.Now, 0))
			if reason, refused := errors.AsType[capability.Reason](err); refused {
				got = map[string]any{"reason": reason}
			} else if err != nil {
				t.Fatal(err)
			}
			wantJSON(t, got, v.Expect)
		})
	}
}

func TestDeclarations(t *testing.T) {
	runClaims(t, "declarations.json", func(v claimVector, bundle *trust.Bundle, now time.Time) (map[string]any, error) {
		declaration, err := capability.OpenDeclaration(v.Claim, bundle, now)
		if err != nil {
			return nil, err
		}
		release, err := declaration.At(v.Sink, bundle, now)
		if err != nil || string(v.Input) == `"absent"` {
			return map[string]any{"label": release.ApplyToAbsent()}, err
		}
		var input lattice.Label
		err = json.Unmarshal(v.Input, &input)
		return map[string]any{"label": release.Apply(input)}, err
	})
}

func TestApprovals(t *testing.T) {
	runClaims(t, "approvals.json", func(v claimVector, bundle *trust.Bundle, now time.Time) (map[string]any, error) {
		approval, err := capability.VerifyApproval(v.Claim, bundle, now)
		subject := approval.Subject()
		return map[string]any{
			"approver": approval.Approver(), "sink": subject.Sink, "denial": subject.Denial, "session": subject.Session,
			"denied_for": subject.Reason,
			"arguments":  hex.EncodeToString(subject.Arguments[:]), "sources": hex.EncodeToString(subject.Sources[:]),
		}, err
	})
}
