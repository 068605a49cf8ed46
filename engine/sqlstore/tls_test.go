package sqlstore

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/labelseal/labelseal/internal/testpostgres"
)

func selfSigned(name string) (certificate, key []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	terms := &x509.Certificate{DNSNames: []string{name}, NotAfter: time.Now().Add(time.Hour)}
	return pem.EncodeToMemory(&pem.Block{
			Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, terms, terms, public, private)),
		}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})
}

func TestAnotherMachineMustShowItsCertificate(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	server := testpostgres.For(t)
	expect := func(host, settings string, opens bool) {
		t.Helper()
		url := strings.NewReplacer("127.0.0.1", host, "sslmode=disable", settings).Replace(server.URL())
		config := must(parsePostgresURL(url))
		config.LookupFunc = func(context.Context, string) ([]string, error) { return []string{"127.0.0.1"}, nil }
		s, err := connectPostgres(t.Context(), config, []Option{patient}, (*Store).start)
		if err == nil {
			s.Close()
		}
		if opens != (err == nil) || !opens && !strings.Contains(fmt.Sprint(err), "add sslrootcert=FILE") {
			t.Errorf("%s with %q: got %v", host, settings, err)
		}
	}
	expect("db.test", "", false) // it has no TLS at all
	expect("db.test", "sslmode=", false)
	expect("db.test", "sslmode=prefer", true)
	expect("localhost", "", true)

	certificate, key := selfSigned("db.test")
	check(server.ServeTLS(certificate, key))
	authority := filepath.Join(t.TempDir(), "ca.pem")
	check(os.WriteFile(authority, certificate, 0o600))
	expect("db.test", "", false)
	expect("db.test", "sslrootcert="+authority, true)
	expect("other.test", "sslrootcert="+authority, false)
	expect("other.test", "sslrootcert="+authority+"&sslsni=0", false)
	expect("db.test", "sslmode=require", true)
	expect("127.0.0.1", "", true)
	t.Setenv("PGSSLMODE", "require")
	expect("db.test", "", true)
}

// This URL is only parsed.
func TestEachHostOfAURLIsVerifiedUnlessItIsLocal(t *testing.T) {
	t.Setenv("PGSSLMODE", "")
	var got []string
	for _, route := range routes(must(parsePostgresURL("postgres:///x?host=a.test,localhost,/run/db,b.test"))) {
		got = append(got, fmt.Sprint(route.Host, " ", route.TLSConfig != nil && !route.TLSConfig.InsecureSkipVerify))
	}
	const want = "a.test true, localhost false, localhost false, /run/db false, b.test true"
	if strings.Join(got, ", ") != want {
		t.Errorf("the routes are %q", got)
	}
}
