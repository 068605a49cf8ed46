package keys_test

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ed25519"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/labelseal/labelseal/keys"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	b64    = base64.RawURLEncoding.EncodeToString
	secret = ed25519.NewKeyFromSeed([]byte("thirty-two bytes that are secret"))
	public = secret.Public().(ed25519.PublicKey)

	privateForms = map[string][]byte{
		"JWK": fmt.Appendf(nil, "{\n\"kty\": \"OKP\",\n\"crv\": \"Ed25519\",\n\"x\": %q,\n\"d\": %q\n}\n",
			b64(public), b64(secret.Seed())),
		"PKCS #8": pem.EncodeToMemory(&pem.Block{
			Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(secret)),
		}),
		"OpenSSH": pem.EncodeToMemory(must(ssh.MarshalPrivateKey(secret, "web"))),
	}
	publicForms = map[string][]byte{
		"JWK": publicJWK(public), "SPKI": spki(public), "OpenSSH": authorizedKey(public),
	}
)

func publicJWK(x []byte) []byte {
	return fmt.Appendf(nil, `{"kty":"OKP","crv":"Ed25519","x":%q}`, b64(x))
}

func spki(x ed25519.PublicKey) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(x))})
}

func authorizedKey(x []byte) []byte {
	wire := ssh.Marshal(struct{ Type, Key string }{ssh.KeyAlgoED25519, string(x)})
	return []byte("ssh-ed25519 " + base64.StdEncoding.EncodeToString(wire) + " web@host\n")
}

// run runs a real program in the current folder.
func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skip(program, "is not installed")
	}
	if output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args, err, output)
	}
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// quotes reports whether message repeats a stretch of the key material in file.
func quotes(message string, file []byte) bool {
	const stretch = 16
	for word := range strings.FieldsSeq(string(file)) {
		for i := 0; len(word) > 40 && i+stretch <= len(word); i++ {
			if strings.Contains(message, word[i:i+stretch]) {
				return true
			}
		}
	}
	return false
}

func wantRefusal(t *testing.T, err error, file []byte, want string) {
	t.Helper()
	if !errors.Is(err, keys.ErrInvalid) || !strings.Contains(err.Error(), want) || quotes(err.Error(), file) {
		t.Errorf("got %v, want ErrInvalid with %q and nothing from the file", err, want)
	}
}

func TestKeysFromOpenSSL(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "openssl", "genpkey", "-algorithm", "ed25519", "-out", "key")
	run(t, "openssl", "pkey", "-in", "key", "-pubout", "-out", "key.pub")
	run(t, "openssl", "pkey", "-in", "key", "-text", "-out", "described")
	want := must(keys.LoadPublic("key.pub"))
	for _, path := range []string{"key", "described"} {
		key := must(keys.Load(path))
		if key.PublicKey() != want {
			t.Errorf("%s holds %s, want %s", path, key, want)
		}
		write(t, "message", []byte("hello"))
		write(t, "signature", must(key.Sign(nil, []byte("hello"), crypto.Hash(0))))
		run(t, "openssl", "pkeyutl", "-verify", "-pubin", "-inkey", "key.pub", "-rawin", "-in",
			"message", "-sigfile", "signature")
	}
}

func TestKeysFromSSHKeygen(t *testing.T) {
	t.Chdir(t.TempDir())
	run(t, "ssh-keygen", "-t", "ed25519", "-N", "", "-C", "a comment, with spaces", "-f", "key")
	if key, want := must(keys.Load("key")), must(keys.LoadPublic("key.pub")); key.PublicKey() != want {
		t.Errorf("got %s, want %s", key, want)
	}
	run(t, "ssh-keygen", "-s", "key", "-I", "web", "key.pub")
	_, err := keys.LoadPublic("key-cert.pub")
	wantRefusal(t, err, nil, "certificate")
}

func TestWrongKindsFromRealTools(t *testing.T) {
	for _, test := range []struct{ command, asPrivate, asPublic string }{
		{"openssl genpkey -algorithm rsa -pkeyopt rsa_keygen_bits:1024 -out key", "RSA", "RSA"},
		{"openssl genrsa -traditional -out key 1024", "RSA", "RSA"},
		{"openssl ecparam -genkey -name prime256v1 -out key", "ECDSA", "ECDSA"},
		{"openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-256 -out key", "ECDSA", "ECDSA"},
		{"openssl genpkey -algorithm x25519 -out key", "X25519", "X25519"},
		{"openssl genpkey -algorithm ed448 -out key", "not Ed25519", "not Ed25519"},
		{"openssl genpkey -algorithm ed25519 -out key -aes-256-cbc -pass pass:sesame", "encrypted", "private key"},
		{"openssl genpkey -algorithm ed25519 -out key -outform DER", "PEM", "PEM"},
		{"openssl req -x509 -newkey ed25519 -nodes -subj /CN=web -keyout other -out key", "certificate", "certificate"},
		{"ssh-keygen -t ed25519 -a 1 -N sesame -f key", "encrypted", "private key"},
		{"ssh-keygen -t rsa -b 1024 -f key -N ", "RSA", "RSA"},
		{"ssh-keygen -t ecdsa -f key -N ", "ECDSA", "ECDSA"},
	} {
		t.Run(test.command, func(t *testing.T) {
			t.Chdir(t.TempDir())
			words := strings.Split(test.command, " ")
			run(t, words[0], words[1:]...)
			file := must(os.ReadFile("key"))
			_, err := keys.Load("key")
			wantRefusal(t, err, file, test.asPrivate)
			_, err = keys.LoadPublic("key")
			wantRefusal(t, err, file, test.asPublic)
		})
	}
}

func TestTheWrongHalf(t *testing.T) {
	for _, file := range privateForms {
		_, err := keys.ParsePublic(file)
		wantRefusal(t, err, file, "this is a private key")
	}
	for _, file := range publicForms {
		_, err := keys.Parse(file)
		wantRefusal(t, err, nil, "this is a public key")
	}
	wantRefusal(t, new(keys.PublicKey).UnmarshalJSON(privateForms["JWK"]), privateForms["JWK"], "this is a private key")
}

func TestAKeyInPlaceOfItsPathIsNotQuoted(t *testing.T) {
	for _, file := range privateForms {
		_, loadErr := keys.Load(string(file))
		_, publicErr := keys.LoadPublic(string(file))
		_, followErr := keys.Follow(string(file))
		for _, err := range []error{loadErr, publicErr, followErr} {
			wantRefusal(t, err, file, "path")
		}
	}
}

func TestKeysAsPeopleSaveThem(t *testing.T) {
	replace := func(with string) func([]byte) []byte {
		return func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("\n"), []byte(with)) }
	}
	want := must(keys.NewPublicKey(public))
	for how, save := range map[string]func([]byte) []byte{
		"as made":         bytes.Clone,
		"no last newline": bytes.TrimSpace,
		"CRLF":            replace("\r\n"),
		"indented":        replace(" \n\n\t  "),
		"byte-order mark": func(text []byte) []byte { return append([]byte("\uFEFF"), text...) },
		"UTF-16": func(text []byte) []byte {
			return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text))
		},
		"comments": func(text []byte) []byte {
			return slices.Concat([]byte("# web's key\n"), text, []byte("\n// the end\n"))
		},
	} {
		for form, file := range privateForms {
			if key, err := keys.Parse(save(file)); key.PublicKey() != want {
				t.Errorf("private %s, %s: %v", form, how, err)
			}
		}
		for form, file := range publicForms {
			if key, err := keys.ParsePublic(save(file)); key != want {
				t.Errorf("public %s, %s: %v", form, how, err)
			}
		}
	}
}

func TestDamagedFiles(t *testing.T) {
	jwk, other := privateForms["JWK"], ed25519.NewKeyFromSeed(make([]byte, 32)).Public().(ed25519.PublicKey)
	mismatched := ed25519.PrivateKey(slices.Concat(secret.Seed(), other))
	for _, test := range []struct {
		want string
		file []byte
	}{
		{"empty", []byte(" \r\n")},
		{"not a JWK", []byte(hex.EncodeToString(secret.Seed()))},
		{"well-formed JSON", jwk[:len(jwk)-4]},
		{"well-formed", slices.Concat(jwk, jwk)},
		{"well-formed", bytes.Replace(jwk, []byte(b64(public)), []byte(b64(other)), 1)},
		{"symmetric", fmt.Appendf(nil, `{"kty":"oct","k":%q}`, b64(secret.Seed()))},
		{"cut short", privateForms["OpenSSH"][:200]},
		{"does not belong", pem.EncodeToMemory(must(ssh.MarshalPrivateKey(mismatched, "")))},
		{"more than one", slices.Concat(privateForms["PKCS #8"], privateForms["OpenSSH"])},
		{"more than one", slices.Concat(authorizedKey(public), authorizedKey(other))},
		{"too large", slices.Concat(jwk, bytes.Repeat([]byte(" "), 64<<10))},
	} {
		_, err := keys.Parse(test.file)
		wantRefusal(t, err, test.file, test.want)
	}
	if _, err := keys.Load(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, os.ErrNotExist) {
		t.Error(err)
	}
}

// Whatever is accepted is a sound key of the half asked for, and survives being
// written out; whatever is refused is not quoted.
func FuzzParse(f *testing.F) {
	for _, forms := range []map[string][]byte{privateForms, publicForms} {
		for _, file := range forms {
			f.Add(file)
		}
	}
	f.Add(authorizedKey(make([]byte, 32)))
	f.Fuzz(func(t *testing.T, file []byte) {
		private, privateErr := keys.Parse(file)
		key, publicErr := keys.ParsePublic(file)
		if (private == nil) != (privateErr != nil) || key.IsZero() != (publicErr != nil) ||
			privateErr == nil && publicErr == nil {
			t.Fatalf("got %v (%v), and %v (%v)", private, privateErr, key, publicErr)
		}
		for _, err := range []error{privateErr, publicErr} {
			if err != nil {
				wantRefusal(t, err, file, "")
			}
		}
		if privateErr == nil {
			key = private.PublicKey()
			again := must(keys.Parse(must(private.ExportSecretJWK())))
			if !key.Verify(file, must(again.Sign(nil, file, crypto.Hash(0)))) {
				t.Fatal("the halves do not match")
			}
		}
		if !key.IsZero() && must(keys.ParsePublic(must(key.MarshalJSON()))) != key {
			t.Fatal("the key changed on being written")
		}
	})
}
