package trust_test

import (
	"bytes"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// identity is a point of small order: every message has the same signature under it.
var identity = append([]byte{1}, make([]byte, 31)...)

var invalidFiles = []struct {
	name, message string
	fault         func(*forge)
}{
	{"one key signs twice", "1 signed and 2 must", func(f *forge) { f.newest().signers = []signer{alice, alice} }},
	{"one key listed twice", "listed twice", func(f *forge) {
		again := alice.jwk()
		again["kid"] = "another"
		f.setRoot("keys", []object{alice.jwk(), again})
	}},
	{"threshold 0", "threshold is 0", func(f *forge) { f.setRoot("threshold", 0) }},
	{"threshold -1", "threshold is -1", func(f *forge) { f.setRoot("threshold", -1) }},
	{"threshold above the key count", "threshold is 4", func(f *forge) { f.setRoot("threshold", 4) }},
	{"threshold 0 in an unsigned first root", "threshold is 0", func(f *forge) {
		f.roots = f.roots[:1]
		f.setRoot("threshold", 0).newest().signers = nil
	}},
	{"first root signed by too few", "of its own keys", func(f *forge) { f.roots[0].signers = []signer{alice} }},
	{"later root unsigned", "0 signed", func(f *forge) { f.newest().signers = nil }},
	{"root signed only by its own keys", "previous root's keys", func(f *forge) {
		f.setRoot("keys", []object{thief.jwk()}).setRoot("threshold", 1).newest().signers = []signer{thief}
	}},
	{"root signed only by the previous keys", "of its own keys", func(f *forge) {
		f.setRoot("keys", []object{thief.jwk(), carol.jwk()})
	}},
	{"root lowers the threshold that it must meet", "1 signed and 2 must", func(f *forge) {
		f.setRoot("threshold", 1).newest().signers = []signer{alice}
	}},
	{"root signed by a publisher", "1 signed and 2 must", func(f *forge) {
		f.newest().signers = []signer{alice, publisher}
	}},
	{"skipped root", "does not follow", func(f *forge) { f.roots = slices.Delete(f.addRoot().roots, 1, 2) }},
	{"skipped version", "does not follow", func(f *forge) { f.setRoot("version", 3) }},
	{"repeated root", "does not follow", func(f *forge) { f.roots = append(f.roots, f.newest()) }},
	{"root of another fleet with the same keys", "does not follow", func(f *forge) {
		f.roots[0].body["expires"] = start
	}},
	{"root with no publisher", "publishers", func(f *forge) { f.setRoot("publishers", []object{}) }},
	{"root with no expiry", "no expiry", func(f *forge) { delete(f.newest().body, "expires") }},
	{"root with an unknown member", "unknown", func(f *forge) { f.setRoot("only_on", "Tuesdays") }},
	{"small-order root key", "invalid key", func(f *forge) {
		f.setRoot("keys", []object{alice.jwk(), bob.jwk(), jwkOf(identity)})
	}},
	{"small-order publisher", "invalid key", func(f *forge) {
		f.setRoot("publishers", []object{publisher.jwk(), jwkOf(identity)})
	}},
	{"null publisher", "root 2", func(f *forge) { f.setRoot("publishers", []any{publisher.jwk(), nil}) }},

	{"root as the bundle", "type is not", func(f *forge) {
		f.newest().signers = []signer{alice, bob, publisher}
		f.bundle = &draft{body: f.newest().body, typ: rootType, signers: []signer{publisher}}
	}},
	{"bundle with a root's type", "type is not", func(f *forge) { f.bundle.typ = rootType }},
	{"root with a bundle's type", "type is not", func(f *forge) { f.newest().typ = bundleType }},
	{"alg none on the bundle", "not EdDSA", func(f *forge) { f.bundle.header = func(h object) { h["alg"] = "none" } }},
	{"alg none on a root", "not EdDSA", func(f *forge) { f.newest().header = func(h object) { h["alg"] = "none" } }},
	{"alg HS256", "not EdDSA", func(f *forge) { f.bundle.header = func(h object) { h["alg"] = "HS256" } }},
	{"key in the header", "nothing else", func(f *forge) {
		f.bundle.header = func(h object) { h["jwk"] = thief.jwk() }
	}},
	{"unsigned bundle", "exactly one", func(f *forge) { f.bundle.signers = nil }},
	{"bundle signed by a root key", "no publisher", func(f *forge) { f.bundle.signers = []signer{alice} }},
	{"bundle signed by an adapter", "no publisher", func(f *forge) { f.bundle.signers = []signer{web} }},
	{"bundle signed in the publisher's name", "no publisher", func(f *forge) {
		f.bundle.signers, f.bundle.header = []signer{thief}, func(h object) { h["kid"] = publisher.id().String() }
	}},
	{"bundle signed by a former publisher", "no publisher", func(f *forge) {
		f.setRoot("publishers", []object{carol.jwk()})
	}},
	{"bundle of an earlier root", "another root", func(f *forge) {
		f.set("root_version", 1).set("root_digest", f.pin().String())
	}},
	{"bundle of another fleet", "another root", func(f *forge) { f.set("root_digest", trust.Pin{1}.String()) }},
	{"version 0", "version must", func(f *forge) { f.set("version", 0) }},
	{"version past the maximum", "version must", func(f *forge) { f.set("version", uint64(1<<53)) }},
	{"no revocations member", "even if", func(f *forge) { delete(f.bundle.body, "revocations") }},
	{"null revocations", "even if", func(f *forge) { f.set("revocations", nil) }},
	{"no expiry", "even if", func(f *forge) { delete(f.bundle.body, "expires") }},
	{"unknown kind of record", "unknown kind", func(f *forge) { f.revoke(record("host", "web")) }},
	{"unreadable record", "not a key id", func(f *forge) { f.revoke(record("key", "web")) }},
	{"small-order key", "invalid key", func(f *forge) { f.key()["jwk"] = jwkOf(identity) }},
	{"short key", "invalid key", func(f *forge) { f.key()["jwk"] = jwkOf(web.PrivateKey[32:63]) }},
	{"long key", "invalid key", func(f *forge) {
		f.key()["jwk"] = jwkOf(slices.Concat(web.PrivateKey[32:], []byte{0}))
	}},
	{"private key", "private key", func(f *forge) { f.key()["jwk"].(object)["d"] = b64(web.Seed()) }},
	{"one key under two names", "already enrolled", func(f *forge) {
		f.set("keys", []object{f.key(), adapter("mail", web.jwk())})
	}},
	{"name like a key's id", "taken for", func(f *forge) { f.key()["name"] = strings.Repeat("A", 43) }},
	{"unknown role", "role", func(f *forge) { f.key()["role"] = "admin" }},
	{"bundle misstates the root's version", "another root", func(f *forge) { f.set("root_version", 1) }},
	{"no keys member", "even if", func(f *forge) { delete(f.bundle.body, "keys") }},
	{"no time of issue", "even if", func(f *forge) { delete(f.bundle.body, "issued") }},
	{"no roots", "no root", func(f *forge) { f.container = func(c object) { delete(c, "roots") } }},
	{"roots in an object", "want a list", func(f *forge) { f.container = func(c object) { c["roots"] = object{} } }},
	{"no format", "format is not", func(f *forge) { f.container = func(c object) { delete(c, "format") } }},
	{"a later format", "format is not", func(f *forge) {
		f.container = func(c object) { c["format"], c["more"] = "labelseal-trust/2", 1 }
	}},
	{"unknown member of the file", "unknown", func(f *forge) { f.container = func(c object) { c["also"] = 1 } }},
	{"unprotected header", "unknown", func(f *forge) {
		f.container = func(c object) { c["bundle"].(object)["signatures"].([]object)[0]["header"] = object{} }
	}},
	{"name with an at sign", "must be 1 to", func(f *forge) { f.key()["name"] = "web@1" }},
	{"key with no JWK", "no public key", func(f *forge) { delete(f.key(), "jwk") }},
	{"floor on an approver", "only an adapter", func(f *forge) { f.key()["role"] = "approver" }},
	{"adapter that removes taints", "only an authority", func(f *forge) { f.key()["removes"] = []string{"web"} }},
	{"ill-formed tool pattern", "*/fetch", func(f *forge) { f.key()["tools"] = []string{"*/fetch"} }},
	{"ill-formed taint pattern", "Web", func(f *forge) { f.authority()["removes"] = []string{"Web"} }},
	{"ill-formed reader pattern", "*@corp", func(f *forge) { f.authority()["adds_readers"] = []string{"*@corp"} }},
	{"record with no revision", "revision", func(f *forge) { f.revoke(record("revision", "web")) }},
	{"record with no adapter", "name", func(f *forge) { f.revoke(record("revision", "@1")) }},
	{"unreadable claim record", "not a claim's id", func(f *forge) { f.revoke(record("claim", "12")) }},
	{"no start to the window", "window", func(f *forge) { delete(f.key(), "not_before") }},
	{"no window", "window", func(f *forge) { delete(f.key(), "not_after") }},
	{"unknown restriction", "unknown", func(f *forge) { f.key()["only_from"] = "10.0.0.0/8" }},

	{"too many roots", "more than 1024 roots", func(f *forge) {
		f.roots = slices.Repeat([]*draft{{body: object{}}}, trustdoc.MaxRoots+1)
	}},
	{"too many signatures", "more than 64 signatures", func(f *forge) {
		f.newest().signers = slices.Repeat([]signer{alice, bob}, 33)
	}},
	{"too many root keys", "1 to 32", func(f *forge) { f.setRoot("keys", slices.Repeat([]object{alice.jwk()}, 33)) }},
	{"too large a root", "bytes", func(f *forge) { f.setRoot("padding", strings.Repeat("x", trustdoc.MaxRootBytes)) }},
	{"too many keys", "more than 131072 keys", func(f *forge) { f.set("keys", make([]struct{}, trustdoc.MaxKeys+1)) }},
	{"too many records", "more than 1048576 revocations", func(f *forge) {
		f.set("revocations", make([]struct{}, trustdoc.MaxRecords+1))
	}},
}

func TestInvalidFilesAreRefused(t *testing.T) {
	for _, test := range invalidFiles {
		t.Run(test.name, func(t *testing.T) {
			f := newForge()
			test.fault(f)
			bundle, err := trust.Parse(f.file(), f.pin())
			if bundle != nil || !errors.Is(err, trust.ErrInvalid) || !strings.Contains(err.Error(), test.message) {
				t.Errorf("got %v, want ErrInvalid with %q", err, test.message)
			}
		})
	}
}

func TestValidFiles(t *testing.T) {
	for name, change := range map[string]func(*forge){
		"as forged":               func(*forge) {},
		"unsigned first root":     func(f *forge) { f.roots[0].signers = nil },
		"a stranger also signs":   func(f *forge) { f.newest().signers = []signer{thief, carol, alice} },
		"an old root has expired": func(f *forge) { f.setRoot("expires", start.Add(-time.Hour)).addRoot() },
		"the last version":        func(f *forge) { f.set("version", uint64(trustdoc.MaxVersion)) },
	} {
		f := newForge()
		change(f)
		if reason := verdict(t, f.parsed(), start); reason != nil {
			t.Errorf("%s: %v", name, reason)
		}
	}
}

func TestWrongPin(t *testing.T) {
	f := newForge()
	for _, pin := range []trust.Pin{{}, f.newest().digest()} {
		if _, err := trust.Parse(f.file(), pin); !errors.Is(err, trust.ErrWrongPin) {
			t.Errorf("pin %s: %v", pin, err)
		}
	}
	s := newSite(t, f)
	if _, err := trust.Load(s.config.Location, trust.Pin{1}); !errors.Is(err, trust.ErrWrongPin) {
		t.Errorf("Load: %v", err)
	}
	s.config.Pin = trust.Pin{1}
	if _, err := trust.Watch(t.Context(), s.config); !errors.Is(err, trust.ErrWrongPin) {
		t.Errorf("Watch: %v", err)
	}
}

// verdict seals a clean result as web, and verifies it at the same moment.
func verdict(t testing.TB, source trust.Source, now time.Time) error {
	clock := func() time.Time { return now }
	sealed := seal(must(envelope.NewSealer(web, envelope.WithClock(clock))))
	result, err := must(verify.New(source, verify.WithClock(clock))).Verify(t.Context(), sealed, call)
	if result.Label().IsTop() != (err != nil) {
		t.Fatalf("label %s with error %v", result.Label(), err)
	}
	return err
}

var call = verify.Call{Tool: "web/fetch", Nonce: bytes.Repeat([]byte{7}, 16)}

func seal(sealer *envelope.Sealer) []byte {
	return must(sealer.Seal(envelope.Header{Tool: call.Tool, Nonce: call.Nonce}, envelope.Part{
		Label: lattice.Bottom(), ContentType: "text/plain", Content: []byte("hello"),
	}))
}

func TestWhatAValidFileDoesNotVouchFor(t *testing.T) {
	for _, test := range []struct {
		name   string
		want   verify.Reason
		change func(*forge)
	}{
		{"expired bundle", verify.StaleTrust, func(f *forge) { f.set("expires", start) }},
		{"expired root", verify.StaleTrust, func(f *forge) { f.setRoot("expires", start) }},
		{"after the window", verify.KeyRetired, func(f *forge) { f.key()["not_after"] = start }},
		{"before the window", verify.NotYetValid, func(f *forge) {
			f.key()["not_before"] = start.Add(2 * time.Minute)
		}},
		{"another role", verify.NotPermitted, func(f *forge) { f.key()["role"], f.key()["floor"] = "approver", nil }},
		{"no scope", verify.NotPermitted, func(f *forge) { delete(f.key(), "tools") }},
		{"no floor", verify.DeclaredTop, func(f *forge) { delete(f.key(), "floor") }},
		{"null floor", verify.DeclaredTop, func(f *forge) { f.key()["floor"] = nil }},
		{"a publisher as an adapter", verify.UnknownKey, func(f *forge) {
			f.set("keys", []object{}).setRoot("publishers", []object{publisher.jwk(), web.jwk()})
		}},
		{"revoked key", verify.Revoked, func(f *forge) { f.revoke(record("key", web.id().String())) }},
		{"no revision, once one is revoked", verify.Revoked, func(f *forge) { f.revoke(record("revision", "web@1")) }},
	} {
		f := newForge()
		test.change(f)
		if err := verdict(t, f.parsed(), start); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %s", test.name, err, test.want)
		}
	}
}

func TestZeroValuesTrustNobody(t *testing.T) {
	for _, source := range []trust.Source{
		(*trust.Bundle)(nil), &trust.Bundle{}, (*trust.Watcher)(nil), &trust.Watcher{},
	} {
		err := verdict(t, source, start)
		if !errors.Is(err, verify.StaleTrust) || source.Bundle().Pin() != (trust.Pin{}) {
			t.Errorf("%T: %v", source, err)
		}
	}
	for _, watcher := range []*trust.Watcher{nil, {}} {
		if watcher.Close(); watcher.Refresh(t.Context()) == nil || watcher.Err() == nil ||
			watcher.Recheck(t.Context()) != nil {
			t.Errorf("%v passes for a working Watcher", watcher)
		}
	}
}

func TestCopiesDoNotReachTheBundle(t *testing.T) {
	bundle := newForge().parsed()
	bundle.Contents().Keys[0].Tools[0] = "*"
	clear(bundle.Root().Publishers)
	if !reflect.DeepEqual(bundle, newForge().parsed()) {
		t.Error("the bundle changed")
	}
}

func TestFilesAndPinsAsPeopleSaveThem(t *testing.T) {
	f := newForge()
	for name, save := range map[string]func([]byte) []byte{
		"byte-order mark": func(text []byte) []byte { return append([]byte("\uFEFF"), text...) },
		"spaces and CRLF": func(text []byte) []byte { return slices.Concat([]byte("\r\n "), text, []byte(" \r\n")) },
		"UTF-16": func(text []byte) []byte {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text))
		},
	} {
		pin, err := trust.ParsePin(string(save([]byte(strings.ToUpper(f.pin().String())))))
		if _, parseErr := trust.Parse(save(f.file()), pin); err != nil || parseErr != nil {
			t.Errorf("%s: %v; %v", name, err, parseErr)
		}
	}
	for _, text := range []string{"", "fleet/pin", f.pin().String()[2:], f.pin().String() + "00"} {
		if _, err := trust.ParsePin(text); err == nil {
			t.Errorf("%q is taken for a pin", text)
		}
	}
}

func TestSignedBytesHaveOneEncoding(t *testing.T) {
	f := newForge()
	for _, member := range []string{`"payload":"`, `"protected":"`, `"signature":"`} {
		for _, lineBreak := range []string{`\n`, `\r`} {
			broken := bytes.Replace(f.file(), []byte(member), []byte(member+lineBreak), 1)
			if _, err := trust.Parse(broken, f.pin()); !errors.Is(err, trust.ErrInvalid) {
				t.Errorf("%s after %s: %v", lineBreak, member, err)
			}
		}
	}
	// Go's decoder returns what it read before a stray character, even if that is all.
	for _, document := range []*draft{f.roots[0], f.newest(), f.bundle} {
		for _, stray := range []*string{&document.stray.payload, &document.stray.protected, &document.stray.signature} {
			*stray = "!"
			if _, err := trust.Parse(f.file(), f.pin()); !errors.Is(err, trust.ErrInvalid) ||
				stray == &document.stray.payload && !strings.Contains(err.Error(), "base64") {
				t.Errorf("%+v: %v", document.stray, err)
			}
			*stray = ""
		}
	}
}

// The seeds are signed under one pin, and only the first is valid, so whatever
// is accepted must say just what that one says.
func FuzzParse(fuzz *testing.F) {
	start = time.Unix(1800000000, 0).UTC() // each fuzzing process must make the same pin
	defer func() { start = time.Now().UTC().Truncate(time.Second) }()
	good := newForge()
	fuzz.Add(good.file())
	for _, change := range []func(*forge){
		func(f *forge) { f.set("version", 6).bundle.signers = []signer{thief} },
		func(f *forge) { f.set("version", 6).bundle.typ = rootType },
		func(f *forge) { f.addRoot().newest().signers = []signer{alice, alice} },
	} {
		f := newForge()
		change(f)
		fuzz.Add(f.file())
	}
	want := good.parsed()
	fuzz.Fuzz(func(t *testing.T, data []byte) {
		switch bundle, err := trust.Parse(data, want.Pin()); {
		case err == nil && !reflect.DeepEqual(bundle, want):
			t.Fatalf("accepted what nobody signed: %+v", bundle.Contents())
		case err != nil && (bundle != nil || !errors.Is(err, trust.ErrInvalid) && !errors.Is(err, trust.ErrWrongPin)):
			t.Fatalf("got %v with error %v", bundle, err)
		}
	})
}
