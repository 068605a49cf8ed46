package main

import (
	"fmt"
	"time"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

// coseSign1 begins a delegation, a declaration or an approval: tag 18, an array of four.
const coseSign1 = "\xd2\x84"

func identifyCapability(data []byte) (inspection, error) {
	if approval, err := capability.InspectApproval(data); err == nil {
		return inspection{Kind: "approval", Claims: describeApproval(&approval)}, nil
	}
	if delegation, err := envelope.InspectDelegation(data); err == nil {
		return inspection{Kind: "delegation", Claims: describeDelegation(delegation)}, nil
	}
	declaration, err := capability.InspectDeclaration(data)
	if err != nil {
		return inspection{}, fmt.Errorf("a COSE_Sign1, but neither an approval nor a declaration: %w", err)
	}
	return inspection{Kind: "declaration", Claims: describeDeclaration(&declaration)}, nil
}

type declarationClaims struct {
	ID          trust.ClaimID `json:"id"`
	KeyID       keys.ID       `json:"kid"`
	Pin         trust.Pin     `json:"pin"`
	Adapter     string        `json:"adapter"`
	Tool        string        `json:"tool"`
	NotBefore   time.Time     `json:"not_before"`
	Expires     time.Time     `json:"expires"`
	Removes     []string      `json:"removes"`
	AddsReaders []string      `json:"adds_readers"`
	Sinks       []string      `json:"sinks"`
	Lasting     bool          `json:"lasting"`
	Unlabeled   bool          `json:"unlabeled"`
}

func describeDeclaration(d *capability.UnverifiedDeclaration) declarationClaims {
	return declarationClaims{
		ID:          d.ID,
		KeyID:       d.KeyID,
		Pin:         d.Pin,
		Adapter:     d.Adapter,
		Tool:        d.Tool,
		NotBefore:   d.NotBefore,
		Expires:     d.Expires,
		Removes:     d.Removes,
		AddsReaders: d.AddsReaders,
		Sinks:       d.Sinks,
		Lasting:     d.Lasting,
		Unlabeled:   d.Unlabeled,
	}
}

type approvalClaims struct {
	ID        trust.ClaimID `json:"id"`
	KeyID     keys.ID       `json:"kid"`
	Pin       trust.Pin     `json:"pin"`
	Issued    time.Time     `json:"issued"`
	Expires   time.Time     `json:"expires"`
	Denial    string        `json:"denial"`
	Session   string        `json:"session"`
	Sink      string        `json:"sink"`
	Reason    string        `json:"reason"`
	Arguments string        `json:"arguments"`
	Sources   string        `json:"sources"`
}

func describeApproval(a *capability.UnverifiedApproval) approvalClaims {
	return approvalClaims{
		ID: a.ID, KeyID: a.KeyID, Pin: a.Pin, Issued: a.Issued, Expires: a.Expires,
		Denial: a.Denial, Session: a.Session, Sink: a.Sink, Reason: a.Reason,
		Arguments: envelope.Digest(a.Arguments).String(), Sources: envelope.Digest(a.Sources).String(),
	}
}
