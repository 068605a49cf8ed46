package mcpwire

import (
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// What a server's own annotations become in a label.
const (
	untrustedTaint = "untrusted"
	privateReader  = "private"
)

// An axis is one member of an annotation, with its two values as JSON.
type axis struct{ member, low, high string }

var vocabularies = []struct {
	key                        string
	integrity, confidentiality axis
}{
	{"ifc", axis{"integrity", `"trusted"`, `"untrusted"`}, axis{"confidentiality", `"public"`, `"private"`}},
	{ProtocolPrefix + "trust-annotations", axis{"untrusted", "false", "true"}, axis{"sensitive", "false", "true"}},
}

// read counts a value that it does not know as high, and as no verdict.
func (a axis) read(annotation jsonrpc.Object) (high, stated bool) {
	value, present := annotation[a.member]
	return present && string(value) != a.low, string(value) == a.low || string(value) == a.high
}

// Annotation returns what a server says of its own reply, to be joined into the
// configured label. It is complete if it gives a verdict on both axes.
func Annotation(reply jsonrpc.Reply, configured lattice.Label) (label lattice.Label, complete bool) {
	label = lattice.Bottom()
	meta := jsonrpc.Members(jsonrpc.Members(reply.Result)["_meta"])
	for _, vocabulary := range vocabularies {
		raw := meta[vocabulary.key]
		if raw == nil || raw.Kind() == 'n' {
			continue
		}
		annotation, garbled := jsonrpc.Members(raw), raw.Kind() != '{'
		untrusted, integrityStated := vocabulary.integrity.read(annotation)
		private, confidentialityStated := vocabulary.confidentiality.read(annotation)
		complete = complete || integrityStated && confidentialityStated
		if untrusted || garbled {
			label = lattice.Must(label.WithTaints(untrustedTaint))
		}
		// Configured readers already say to whom the server's data is private.
		if _, public := configured.Readers(); (private || garbled) && public {
			label = lattice.Must(label.OnlyFor(privateReader))
		}
	}
	return label, complete
}
