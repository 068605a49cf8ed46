package main

// Claim keys of a seal.
const (
	toolKey, expiresKey, issuedKey, idKey, nonceKey = 2, 4, 6, 7, 10

	partsKey, requestKey, revisionKey = -65537, -65538, -65539
	statusKey, sanitizedKey, notesKey = -65540, -65541, -65542

	receiverKey, madeFromKey = -65555, -65556
)

type envelopeVector struct {
	Name       string   `json:"name"`
	Now        int64    `json:"now"`
	MaxBytes   int      `json:"max_bytes,omitempty"`
	Call       call     `json:"call"`
	Envelope   hexBytes `json:"envelope"`
	Diagnostic string   `json:"diagnostic,omitempty"`
	Expect     verdict  `json:"expect"`
}

type call struct {
	Tool     string   `json:"tool"`
	Receiver string   `json:"receiver,omitempty"`
	Nonce    hexBytes `json:"nonce,omitempty"`
	Unbound  bool     `json:"unbound,omitempty"`
	Request  hexBytes `json:"request,omitempty"`
	Inputs   object   `json:"inputs,omitempty"`
}

type verdict struct {
	Verified bool   `json:"verified"`
	Label    any    `json:"label"`
	Reason   string `json:"reason,omitempty"`
	Parts    list   `json:"parts,omitempty"`
}

func passes(label any) verdict    { return verdict{Verified: true, Label: label, Parts: list{label}} }
func fails(reason string) verdict { return verdict{Label: top, Reason: reason} }

var declaredTop = verdict{Verified: true, Label: top, Reason: "declared-top", Parts: list{top}}

// A draft is an envelope and its call. Unchanged, it verifies as BOTTOM.
type draft struct {
	sign1
	envelopeVector
	version  string
	contents any
	// mangle changes the finished envelope.
	mangle func([]byte) []byte
}

func pair(taints ...string) list { return list{append([]string{}, taints...), true} }

func part(label any, content string) list { return list{label, "text/plain", digest(content)} }

func (d *draft) label(label any) { d.claims[partsKey] = list{part(label, "hello")} }

func (d *draft) twoParts(first, second any) {
	d.claims[partsKey], d.contents = list{part(first, "hello"), part(second, "")}, list{[]byte("hello"), []byte{}}
}

// instead sends these bytes in place of the envelope.
func (d *draft) instead(data []byte) { d.mangle = func([]byte) []byte { return data } }

func vector(name string, expect verdict, changes ...func(*draft)) envelopeVector {
	d := draft{
		sign1: newSign1("seal", "clean", map[int]any{
			toolKey: "web/fetch", expiresKey: issued + 300, issuedKey: issued,
			idKey: count(0, 16), nonceKey: count(16, 16),
		}),
		envelopeVector: envelopeVector{
			Name: name, Now: issued, Call: call{Tool: "web/fetch", Nonce: count(16, 16)}, Expect: expect,
		},
		version:  "labelseal/1",
		contents: list{[]byte("hello")},
	}
	d.label(pair())
	for _, change := range changes {
		change(&d)
	}
	seal, diagnostic := d.sign()
	d.Envelope = encode(list{d.version, seal, d.contents})
	if d.mangle != nil {
		d.Envelope = d.mangle(d.Envelope)
	}
	d.Diagnostic = embed(diagnose(d.Envelope), seal, diagnostic)
	return d.envelopeVector
}

// The usual changes.

func by(signer string) func(*draft)          { return func(d *draft) { d.signer = signer } }
func at(offset int64) func(*draft)           { return func(d *draft) { d.Now = issued + offset } }
func labelled(label any) func(*draft)        { return func(d *draft) { d.label(label) } }
func claim(key int, value any) func(*draft)  { return func(d *draft) { d.claims[key] = value } }
func header(key int, value any) func(*draft) { return func(d *draft) { d.protected[key] = value } }
func without(key int) func(*draft)           { return func(d *draft) { delete(d.claims, key) } }
func holding(contents any) func(*draft)      { return func(d *draft) { d.contents = contents } }
func sending(data []byte) func(*draft)       { return func(d *draft) { d.instead(data) } }
func mangled(old, with string) func(*draft)  { return func(d *draft) { d.mangle = swap(old, with) } }
func respelt(old, with string) func(*draft)  { return func(d *draft) { d.respell = swap(old, with) } }

func forged(d *draft) { d.forge = flipFirstBit }
