package flow

import (
	"fmt"
	"strings"

	"github.com/labelseal/labelseal/internal/storepath"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// An Origin is a result that some data came from.
type Origin struct {
	// Result is the id that the result was given on the way in.
	Result string `json:"result,omitempty"`
	Tool   string `json:"tool,omitempty"`
	Peer   string `json:"peer,omitempty"`
	// User is whom "$user" stands for in the rule that stated the label.
	User string `json:"user,omitempty"`
	// Signer, KeyID and Revision are set if the result was verified.
	Signer   string  `json:"signer,omitempty"`
	KeyID    keys.ID `json:"kid,omitzero"`
	Revision string  `json:"revision,omitempty"`
	// Path lists the latest tools, stores and sessions that the data crossed.
	Path []string `json:"path,omitempty"`
	// Stored is set if the data was read from a store.
	Stored StoredAt `json:"stored,omitzero"`
}

// A StoredAt says where in a store some data was last found.
type StoredAt struct {
	Store string `json:"store"`
	// Entry is the path that it was written to or below; "/" is the whole store.
	// A model may have chosen it. It is empty for data that has since been
	// cleared, and for a label that a path has by the policy.
	Entry string `json:"entry,omitempty"`
	// Pattern is set if the label began as one that the policy gives to paths.
	Pattern string `json:"pattern,omitempty"`
	// Unfinished says that the call that wrote it had not finished.
	Unfinished bool `json:"unfinished,omitzero"`
}

// An Influence is a source of some data, and what it counts as now.
type Influence struct {
	Origin
	Label lattice.Label `json:"label"`
	// Why is set if Label is TOP.
	Why verify.Reason `json:"why,omitempty"`
	// Signers is set where a session or a store is described.
	Signers []Signer `json:"-"`
}

// String names the result, who sent and signed it, and the store that it was
// read from, escaped for a terminal.
func (o Origin) String() string {
	if o.Stored.Store == "" {
		return terminal.Escape(o.sender())
	}
	place := "store " + o.Stored.Store
	if entry := o.Stored.Entry; entry != "" && entry != storepath.Root {
		place += fmt.Sprintf(" at %q", entry)
	}
	switch {
	case o.Stored.Pattern != "":
		place += fmt.Sprintf(", with the label of the paths %q", o.Stored.Pattern)
	case o.Tool != "":
		place += ", holding " + o.sender()
	}
	return terminal.Escape(place)
}

func (o Origin) sender() string {
	if o.Tool == "" {
		return "the session"
	}
	text := strings.TrimSpace(o.Tool + " result " + o.Result)
	if o.Peer != "" {
		text += " from " + o.Peer
	}
	if o.Signer != "" {
		text += ", signed by " + o.Signer
	}
	if o.Revision != "" {
		text += "@" + o.Revision
	}
	return text
}
