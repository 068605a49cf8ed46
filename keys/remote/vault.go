package remote

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/keys"
)

// transitName matches MOUNT/NAME[@VERSION]. A mount may have slashes.
var transitName = regexp.MustCompile(`^((?:\w[\w.-]*/)+)(\w[\w.-]*)(?:@([1-9]\d{0,8}))?$`)

// A transit is one version of a key in Vault or OpenBao.
type transit struct {
	client      http.Client
	address     *url.URL
	mount, name string
	version     int
}

type transitRequest struct {
	Input   []byte `json:"input"`
	Version int    `json:"key_version"`
}

type transitAnswer struct {
	Errors []string `json:"errors"`
	Data   struct {
		Type    string `json:"type"`
		Derived bool   `json:"derived"`
		Latest  int    `json:"latest_version"`
		// Each version is an object only if the key has a public half.
		Versions  map[int]jsontext.Value `json:"keys"`
		Signature string                 `json:"signature"`
	} `json:"data"`
}

// setting reads a variable as OpenBao's own command does: its name first, and then Vault's.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("BAO_"+name), os.Getenv("VAULT_"+name)))
}

func openVault(ctx context.Context, key string) (*Signer, error) {
	parts := transitName.FindStringSubmatch(key)
	if parts == nil {
		return nil, errors.New("give MOUNT/NAME, as in vault:transit/web, and @VERSION if you want one")
	}
	t := &transit{mount: parts[1], name: parts[2]}
	t.version, _ = strconv.Atoi(parts[3]) // 0 if there is none
	if err := t.configure(); err != nil {
		return nil, err
	}
	public, err := t.findPublic(ctx)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s%s%s@%d", vaultPrefix, t.mount, t.name, t.version)
	return &Signer{name: name, public: public, sign: t.sign}, nil
}

func (t *transit) configure() (err error) {
	if t.address, err = url.Parse(setting("ADDR")); err != nil || !names.IsSecureURL(t.address) {
		return errors.New("set VAULT_ADDR to an HTTPS URL; plain HTTP is for loopback only")
	}
	config := &tls.Config{ServerName: setting("TLS_SERVER_NAME")}
	if path := setting("CACERT"); path != "" {
		authorities, err := textfile.Read(path, maxAnswer)
		if err != nil {
			return fmt.Errorf("VAULT_CACERT: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return fmt.Errorf("VAULT_CACERT: %s holds no certificate in PEM", path)
		}
	}
	t.client.Transport = &http.Transport{
		TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, IdleConnTimeout: timeout,
	}
	// A standby names the active node once. The token goes along, so never in the clear.
	t.client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if len(via) > 1 || next.URL.Scheme != t.address.Scheme || !names.IsSecureURL(next.URL) {
			return errors.New("it redirects twice, or to an address that is not HTTPS")
		}
		return nil
	}
	return nil
}

// findPublic also fixes the version, so that a rotation in Vault does not change the key under us.
func (t *transit) findPublic(ctx context.Context) (keys.PublicKey, error) {
	answer, err := t.ask(ctx, http.MethodGet, "keys", nil)
	if err != nil {
		return keys.PublicKey{}, err
	}
	if answer.Data.Type != "ed25519" || answer.Data.Derived {
		return keys.PublicKey{}, fmt.Errorf("%w: its type is %s; make one with type=ed25519, and not derived",
			keys.ErrInvalid, quote(answer.Data.Type))
	}
	t.version = cmp.Or(t.version, answer.Data.Latest)
	var version struct {
		Public []byte `json:"public_key"`
	}
	if json.Unmarshal(answer.Data.Versions[t.version], &version) != nil {
		return keys.PublicKey{}, fmt.Errorf("%w: it has no version %d", keys.ErrInvalid, t.version)
	}
	return keys.NewPublicKey(ed25519.PublicKey(version.Public))
}

func (t *transit) sign(ctx context.Context, message []byte) ([]byte, error) {
	request, err := json.Marshal(transitRequest{Input: message, Version: t.version})
	if err != nil {
		return nil, err
	}
	answer, err := t.ask(ctx, http.MethodPost, "sign", request)
	if err != nil {
		return nil, err
	}
	text := answer.Data.Signature // vault:v1:BASE64
	signature, _ := base64.StdEncoding.DecodeString(text[strings.LastIndex(text, ":")+1:])
	return signature, nil // the caller checks it
}

func (t *transit) ask(ctx context.Context, method, action string, body []byte) (answer transitAnswer, err error) {
	address := t.address.JoinPath("v1", t.mount, action, t.name)
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	token, err := currentToken()
	if err != nil {
		return answer, err
	}
	for name, value := range map[string]string{
		"X-Vault-Token": token, "X-Vault-Namespace": setting("NAMESPACE"), "X-Vault-Request": "true",
	} {
		if value != "" {
			request.Header.Set(name, value)
		}
	}
	response, err := t.client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	text, err := textfile.ReadAll(response.Body, maxAnswer)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if response.StatusCode != http.StatusOK {
		said := cmp.Or(strings.Join(answer.Errors, "; "), http.StatusText(response.StatusCode))
		err = fmt.Errorf("%s %s: status %d, %s", method, address.Redacted(), response.StatusCode, quote(said))
	}
	return answer, err
}

// currentToken reads the token anew each time, since an agent replaces it. There may
// be none: a proxy can add its own.
func currentToken() (string, error) {
	token, path := setting("TOKEN"), setting("TOKEN_FILE")
	switch {
	case token != "" && path != "":
		return "", errors.New("set VAULT_TOKEN or VAULT_TOKEN_FILE, not both")
	case token != "":
		return token, nil
	}
	home, _ := os.UserHomeDir()
	if path == "" && home == "" {
		return "", nil
	}
	data, err := textfile.Read(cmp.Or(path, filepath.Join(home, ".vault-token")), maxAnswer)
	if path == "" && errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("the file of Vault's token: %w", failed.Err) // the "path" may be the token
	} else if err == nil {
		data, err = textfile.Decode(data)
	}
	return strings.TrimSpace(string(data)), err
}
