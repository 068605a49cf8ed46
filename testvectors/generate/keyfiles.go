package main

import (
	"crypto/ecdh"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"math/big"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/crypto/ed25519"
	"golang.org/x/crypto/ssh"
)

// A keyFile is read once as a private key, and once as a public one.
type keyFile struct {
	Name    string   `json:"name"`
	File    hexBytes `json:"file"`
	Private object   `json:"private"`
	Public  object   `json:"public"`
}

func explained(why string) object { return object{"error": why} }

var (
	theKey    = object{"kid": kidText("web")}
	isPrivate = explained("this is a private key; give the public one, such as the .pub.jwk file")
	isPublic  = explained("this is a public key; signing needs the private one")
	encrypted = explained("it is encrypted; decrypt it, or load it into an ssh-agent")
)

func privateFile(name, text string) keyFile { return keyFile{name, []byte(text), theKey, isPrivate} }
func publicFile(name, text string) keyFile  { return keyFile{name, []byte(text), isPublic, theKey} }
func badFile(name, text, why string) keyFile {
	return keyFile{name, []byte(text), explained(why), explained(why)}
}

func jwkText(key any) string { return string(must(json.Marshal(jose.JSONWebKey{Key: key}))) }
func pkcs8(key any) string   { return armor("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))) }
func spki(key any) string    { return armor("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key))) }
func sshLine(key any) string { return string(ssh.MarshalAuthorizedKey(must(ssh.NewPublicKey(key)))) }

func armor(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func sshStrings(all ...string) (wire []byte) {
	for _, s := range all {
		wire = append(binary.BigEndian.AppendUint32(wire, uint32(len(s))), s...)
	}
	return wire
}

// openSSH writes the key "web" as ssh-keygen does, but with nothing random. It only claims the cipher.
func openSSH(cipher, kdf, options string) string {
	public := sshStrings("ssh-ed25519", string(point("web")))
	secret := slices.Concat([]byte("samesame"), public, sshStrings(string(keyOf("web")), ""))
	for pad := byte(1); len(secret)%16 != 0; pad++ {
		secret = append(secret, pad)
	}
	return armor("OPENSSH PRIVATE KEY", slices.Concat([]byte("openssh-key-v1\x00"), sshStrings(cipher, kdf, options),
		[]byte{0, 0, 0, 1}, sshStrings(string(public), string(secret))))
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func goodKeyFiles() (files []keyFile) {
	key := keyOf("web")
	for _, clean := range []keyFile{
		privateFile("a private JWK", jwkText(key)), privateFile("PKCS #8", pkcs8(key)),
		privateFile("an OpenSSH key", openSSH("none", "none", "")), publicFile("a public JWK", jwkText(key.Public())),
		publicFile("SPKI", spki(key.Public())), publicFile("an OpenSSH line", sshLine(key.Public())),
	} {
		text := string(clean.File)
		for _, saved := range [][2]string{
			{"", text},
			{", with CRLF", strings.ReplaceAll(text+"\n", "\n", "\r\n")},
			{", with CR", strings.ReplaceAll(text+"\n", "\n", "\r")},
			{", with a byte-order mark", "\ufeff" + text},
			{", indented", "\n\t " + strings.ReplaceAll(text, "\n", " \n\n\t ")},
			{", with comments", "# the web adapter\n// since May\n" + text + "\n# end"},
			{", in UTF-16LE", inUTF16(binary.LittleEndian, text)},
			{", in UTF-16BE", inUTF16(binary.BigEndian, text)},
		} {
			files = append(files, keyFile{clean.Name + saved[0], []byte(saved[1]), clean.Private, clean.Public})
		}
	}
	return append(files,
		privateFile("a JWK with more members", `{"kid":"x","use":"sig","alg":"EdDSA",`+jwkText(key)[1:]),
		privateFile("PEM after other text", "Bag Attributes\n"+pkcs8(key)),
		publicFile("an OpenSSH line with a comment", strings.TrimSpace(sshLine(key.Public()))+" web adapter"),
	)
}

func badKeyFiles() []keyFile {
	const (
		only    = "; only Ed25519 is supported"
		badJSON = "not well-formed JSON; is it cut short, or is there a stray comma or a second key?"
		badJWK  = "not one well-formed Ed25519 JWK"
		several = "it holds more than one key"
		unknown = "not a JWK, a PEM key (PKCS #8 or SPKI) or an OpenSSH key"
	)
	key, b64 := keyOf("web"), base64.RawURLEncoding.EncodeToString
	p256 := must(ecdsa.ParseRawPrivateKey(elliptic.P256(), digest("p256")))
	modulus := &rsa.PublicKey{N: new(big.Int).SetBytes(slices.Repeat([]byte{0xc1}, 256)), E: 65537}
	locked := openSSH("aes256-ctr", "bcrypt", string(sshStrings("sixteen bytes..."))+"\x00\x00\x00\x10")
	return []keyFile{
		badFile("an empty file", "", "it is empty"),
		badFile("only a comment", "# no key\n\n", "it is empty"),
		badFile("a JWK cut short", jwkText(key)[:90], badJSON),
		badFile("two JWKs", jwkText(key)+"\n"+jwkText(key), badJSON),
		badFile("a set of JWKs", `{"keys":[`+jwkText(key)+`]}`, badJWK),
		badFile("a JWK with no x", `{"kty":"OKP","crv":"Ed25519"}`, badJWK),
		badFile("a JWK of another curve", strings.Replace(jwkText(key), "Ed25519", "Ed448", 1), badJWK),
		badFile("an ECDSA JWK", jwkText(p256), "this is an ECDSA key"+only),
		badFile("an RSA JWK", jwkText(modulus), "this is an RSA key"+only),
		badFile("a symmetric JWK", jwkText(digest("secret")), "this is a symmetric key"+only),
		badFile("ECDSA in PKCS #8", pkcs8(p256), "this is an ECDSA key"+only),
		badFile("RSA in SPKI", spki(modulus), "this is an RSA key"+only),
		badFile("RSA as an OpenSSH line", sshLine(modulus), "this is an RSA key"+only),
		badFile("X25519 in PKCS #8", pkcs8(must(ecdh.X25519().NewPrivateKey(digest("x")))),
			"this is an X25519 key, for encryption"+only),
		badFile("ECDSA in SEC 1", armor("EC PRIVATE KEY", must(x509.MarshalECPrivateKey(p256))),
			"this is an RSA or ECDSA key"+only),
		badFile("PEM cut short", pkcs8(key)[:60], "its PEM is damaged or cut short"),
		badFile("PEM that holds no key", armor("PRIVATE KEY", digest("x")),
			"its PEM holds a damaged key, or one that is not Ed25519"),
		badFile("two keys in PEM", pkcs8(key)+spki(key.Public()), several),
		badFile("two OpenSSH lines", sshLine(key.Public())+sshLine(keyOf("clean").Public()), several),
		badFile("a certificate", armor("CERTIFICATE", digest("x")), "this is a certificate; give the key itself"),
		badFile("other PEM", armor("X509 CRL", digest("x")), unknown),
		badFile("a JWK in base64", base64.StdEncoding.EncodeToString([]byte(jwkText(key))), unknown),
		badFile("a bare seed", b64(key.Seed()), unknown),
		{"encrypted PKCS #8", []byte(armor("ENCRYPTED PRIVATE KEY", digest("x"))), encrypted, isPrivate},
		{"an encrypted OpenSSH key", []byte(locked), encrypted, isPrivate},
		{
			"SPKI of small order", []byte(spki(ed25519.PublicKey(append([]byte{1}, make([]byte, 31)...)))),
			isPublic, explained("a small-order point, for which anyone can sign"),
		},
		{
			"SPKI that is no point", []byte(spki(ed25519.PublicKey(slices.Repeat([]byte{2}, 32)))),
			isPublic, explained("not the 32-byte canonical encoding of a curve point"),
		},
	}
}

// keyPaths lists values that are given as a key's path and name no file, and whether the error may show them.
func keyPaths() (paths list) {
	key, b64 := keyOf("web"), base64.StdEncoding.EncodeToString
	for _, secret := range []string{
		jwkText(key), pkcs8(key), b64([]byte(jwkText(key))), b64([]byte(pkcs8(key))), b64(key.Seed()),
		b64([]byte(openSSH("none", "none", ""))), base64.RawURLEncoding.EncodeToString(key.Seed()),
		hex.EncodeToString(key.Seed()), `"` + b64(key) + "\"\n", strings.ReplaceAll(jwkText(key), `"`, ""),
	} {
		paths = append(paths, object{"path": hexBytes(secret), "shown": false})
	}
	for _, path := range []string{
		"web.jwk", "missing/secrets/labelseal/adapter-signing-key-for-the-web",
		"Missing/Secrets/Labelseal/AdapterSigningKeyForTheWeb.pem",
	} {
		paths = append(paths, object{"path": hexBytes(path), "shown": true})
	}
	return paths
}
