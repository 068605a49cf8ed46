package mcpwire

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/transport/internal/jsonrpc"
)

// LabelKey is the member of a content block's _meta that raises its label.
const LabelKey = "labelseal/label"

// What a server's own annotations become in a label.
const (
	untrustedTaint = "untrusted"
	privateReader  = names.PrivateReader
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

// An Annotator reads what a server says of its own reply to one request. That
// only ever raises a label.
type Annotator struct {
	method string
	// private has the readers of what is marked private.
	private lattice.Label
}

// NewAnnotator returns the Annotator for a request. GitHub's "private" means the
// readers of one repository, so each repository gets a reader of its own. A
// search can reach past the repository that it names.
func NewAnnotator(server, method string, params jsonrpc.Object) Annotator {
	arguments := jsonrpc.Members(params["arguments"])
	scope := names.Scope(jsonrpc.Text(arguments["owner"]), jsonrpc.Text(arguments["repo"]))
	_, inDoubt := inAnotherCase(arguments, "owner", "repo", "query")
	reader := names.GroupPrefix + strings.ToLower(server) + "/" + scope
	if inDoubt || scope == "" || arguments["query"] != nil {
		reader = privateReader
	}
	private, _ := lattice.Bottom().OnlyFor(reader) // on error it is TOP
	return Annotator{method: method, private: private}
}

// AlsoFor lets the readers of a label read what is marked private, too. TOP has none.
func (a Annotator) AlsoFor(label lattice.Label) Annotator {
	own, _ := a.private.Readers()
	if more, public := label.Readers(); public {
		a.private = lattice.Bottom()
	} else if len(more) != 0 {
		a.private, _ = lattice.Bottom().OnlyFor(append(more, own...)...)
	}
	return a
}

// Reply returns label, raised by each annotation in reply. They are complete if
// the result's own gives a verdict on both axes.
func (a Annotator) Reply(label lattice.Label, reply jsonrpc.Reply) (raised lattice.Label, complete bool) {
	if !mayHaveMeta(reply.Result) {
		return label, false
	}
	result := jsonrpc.Members(reply.Result)
	raised, complete = a.own(label, result)
	for _, block := range jsonrpc.Elements(result[ContentMember(a.method)]) {
		raised = raised.Join(a.Block(label, block))
	}
	return raised, complete
}

// Added returns what the annotations in a reply add to the label that it already has: the signed
// label joined with stated, unless that is TOP. sealed is the reply's envelope, or nil.
func (a Annotator) Added(
	reply jsonrpc.Reply,
	sealed []byte,
	stated lattice.Label,
) (added lattice.Label, complete bool) {
	known := readersOf(stated)
	if sealed == nil {
		return a.Reply(known, reply)
	}
	if !mayHaveMeta(sealed) {
		return lattice.Bottom(), false
	}
	inner, _ := envelope.Inspect(sealed)
	labelled, ok := labelledOf(a.method, inner)
	if !ok {
		return lattice.Bottom(), false // verifying or rebuilding refuses it
	}
	labelled.raise(known)
	before := append(slices.Clone(labelled.blocks), labelled.whole)
	complete, added = labelled.annotate(a), lattice.Bottom()
	if len(before) == 1 {
		labelled.blocks = nil // it was signed whole
	}
	for i, after := range append(labelled.blocks, labelled.whole) {
		if after != before[i] {
			added = added.Join(after)
		}
	}
	return added, complete
}

// readersOf returns a label without its taints, and BOTTOM for TOP.
func readersOf(label lattice.Label) lattice.Label {
	readers, public := label.Readers()
	if public || label.IsTop() {
		return lattice.Bottom()
	}
	return lattice.Must(lattice.Bottom().OnlyFor(readers...))
}

// Block returns label, raised by the annotations on one element of a result's
// content. A prompt's message holds a block, and a block may hold a resource.
func (a Annotator) Block(label lattice.Label, block jsontext.Value) lattice.Label {
	if !mayHaveMeta(block) {
		return label
	}
	raised := label
	for _, holder := range holdersIn(block) {
		own, _ := a.own(label, holder)
		raised = raised.Join(own)
	}
	return raised
}

func holdersIn(block jsontext.Value) []jsonrpc.Object {
	outer := jsonrpc.Members(block)
	inner := jsonrpc.Members(outer["content"])
	return []jsonrpc.Object{outer, jsonrpc.Members(outer["resource"]), inner, jsonrpc.Members(inner["resource"])}
}

func mayHaveMeta(value jsontext.Value) bool { return jsonrpc.MayName(value, "_meta") }

// own reads the _meta of holder itself.
func (a Annotator) own(label lattice.Label, holder jsonrpc.Object) (raised lattice.Label, complete bool) {
	meta := jsonrpc.Members(holder["_meta"])
	if stated := meta[LabelKey]; stated != nil {
		var own lattice.Label
		_ = own.UnmarshalJSON(stated) // what is not a label stays TOP
		label = label.Join(own)
	}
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
			label = label.Join(lattice.Must(lattice.New(untrustedTaint)))
		}
		// Stated readers already say to whom the server's data is private.
		if _, public := label.Readers(); (private || garbled) && public {
			label = label.Join(a.private)
		}
	}
	return label, complete
}

// RaiseAnnotations makes each annotation in a reply at least as high as label.
// A host may act on one, and must not be told less than we know.
func RaiseAnnotations(reply jsonrpc.Reply, label lattice.Label) jsonrpc.Reply {
	const deepest = 5 // a result, its messages, a message, its block, and that block's resource
	if !label.IsBottom() {
		reply.Result = raiseWithin(reply.Result, label, deepest)
	}
	return reply
}

func raiseWithin(value jsontext.Value, label lattice.Label, depth int) jsontext.Value {
	if depth == 0 || !mayHaveMeta(value) {
		return value
	}
	switch value.Kind() {
	case '[':
		elements := jsonrpc.Elements(value)
		for i := range elements {
			elements[i] = raiseWithin(elements[i], label, depth-1)
		}
		return jsonrpc.Array(elements...)
	case '{':
		holder := jsonrpc.Members(value)
		for _, name := range []string{"content", "contents", "messages", "resource", "resources"} {
			holder[name] = raiseWithin(holder[name], label, depth-1)
		}
		if meta := jsonrpc.Members(holder["_meta"]); len(meta) != 0 {
			holder["_meta"] = raiseMeta(meta, label)
		}
		return holder.Encode()
	default:
		return value
	}
}

func raiseMeta(meta jsonrpc.Object, label lattice.Label) jsontext.Value {
	if stated := meta[LabelKey]; stated != nil {
		var own lattice.Label
		_ = own.UnmarshalJSON(stated) // what is not a label stays TOP
		meta[LabelKey], _ = own.Join(label).MarshalJSON()
	}
	taints, _ := label.Taints()
	_, public := label.Readers()
	for _, vocabulary := range vocabularies {
		if meta[vocabulary.key].Kind() != '{' {
			continue
		}
		annotation := jsonrpc.Members(meta[vocabulary.key])
		if label.IsTop() || len(taints) != 0 {
			annotation[vocabulary.integrity.member] = jsontext.Value(vocabulary.integrity.high)
		}
		if label.IsTop() || !public {
			annotation[vocabulary.confidentiality.member] = jsontext.Value(vocabulary.confidentiality.high)
		}
		meta[vocabulary.key] = annotation.Encode()
	}
	return meta.Encode()
}
