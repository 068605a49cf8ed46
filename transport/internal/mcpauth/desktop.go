package mcpauth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/oauth2"

	"github.com/labelseal/labelseal/internal/lockfile"
	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// maxScopes bounds what a server can add to a login's scopes.
const maxScopes = 256

// A Desktop is one person's login to one server. It lives in a file that is read for each request,
// so a login, a logout or another process's refresh counts at once.
type Desktop struct {
	authority  *Authority
	path       string
	needsLogin mcpclient.Fault
}

// A login is the file's content.
type login struct {
	Entry     Settings `json:"entry"`
	Client    client   `json:"client"`
	Token     token    `json:"token"`
	RevokeURL string   `json:"revoke_url,omitempty"`
	// Scopes are those asked for, and those that the server has wanted since.
	Scopes []string `json:"scopes,omitempty"`
}

// Desktop returns the login that is kept in a state folder. Command is what signs the user in.
func (a *Authority) Desktop(state, command string) *Desktop {
	// The extension is on the built-in list of secrets, wherever the folder is.
	digest := sha256.Sum256([]byte(a.server.URL))
	path := filepath.Join(state, "logins", fmt.Sprintf("%s-%x.labelseal", a.server.Name, digest[:16]))
	return &Desktop{a, path, mcpclient.Fault("the server needs the user to sign in, by running: " + command)}
}

// read returns the zero login if there is none for the entry as it is now.
func (d *Desktop) read() (l login, err error) {
	data, err := os.ReadFile(d.path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	} else if err != nil {
		return l, err
	}
	if json.Unmarshal(data, &l) != nil { // whose error may quote a token
		return login{}, fmt.Errorf("%s is damaged", d.path)
	}
	then, _ := json.Marshal(l.Entry)
	if now, _ := json.Marshal(d.authority.settings); string(now) != string(then) {
		return login{}, nil
	}
	return l, nil
}

func (d *Desktop) write(l login) error {
	data, err := json.Marshal(l)
	if err != nil {
		return err
	}
	return atomicwriter.WriteFile(d.path, data, 0o600)
}

func (d *Desktop) locked(ctx context.Context, do func() error) error {
	if err := os.MkdirAll(filepath.Dir(d.path), 0o700); err != nil {
		return err
	}
	return lockfile.With(ctx, d.path+".lock", do)
}

// update changes the login, if there is one, while no other process can.
func (d *Desktop) update(ctx context.Context, change func(*login) error) (l login, err error) {
	err = d.locked(ctx, func() error {
		if l, err = d.read(); err != nil || l.Token.Access == "" {
			return err
		}
		if err := change(&l); err != nil {
			return err
		}
		return d.write(l)
	})
	return l, err
}

// Token implements [mcpclient.Credentials].
func (d *Desktop) Token(ctx context.Context, refused string) (string, error) {
	l, _ := d.read() // the server may need no login; if it does, Refusal tells of the error
	if l.Token.Access == "" || !l.Token.isDue(refused) {
		return l.Token.Access, nil
	}
	l, err := d.update(ctx, func(l *login) error { return d.refresh(ctx, l, refused) })
	switch _, explained := errors.AsType[mcpclient.Fault](err); {
	case err == nil:
		return l.Token.Access, nil
	case explained:
		return "", err
	}
	return "", fmt.Errorf("%w: %w; if that lasts, %w", NoToken, err, d.needsLogin)
}

// refresh runs under the lock, since a refresh token may work only once, and a second use may end the login.
func (d *Desktop) refresh(ctx context.Context, l *login, refused string) error {
	if !l.Token.isDue(refused) {
		return nil // another has done it
	}
	return l.Token.renew(refused, func() (token, error) {
		if l.Token.Refresh == "" {
			return token{}, d.needsLogin
		}
		// The answer is awaited even if the call is cancelled, as it holds the only good refresh token.
		next, err := d.authority.request(context.WithoutCancel(ctx), l.Client,
			url.Values{"grant_type": {"refresh_token"}, "refresh_token": {l.Token.Refresh}})
		if errors.Is(err, errInvalidGrant) {
			err = d.needsLogin
		}
		return next, err
	})
}

// Refusal implements [mcpclient.Credentials]. Scopes that the server wants are asked for at the next
// login, where the user sees them, unless the entry lists its own.
func (d *Desktop) Refusal(ctx context.Context, response *http.Response) error {
	wanted, missing := missingScopes(response)
	switch {
	case missing && len(d.authority.settings.Scopes) == 0:
		_, err := d.update(ctx, func(l *login) error {
			l.Scopes = names.Distinct(append(l.Scopes, wanted...)...)
			l.Scopes = l.Scopes[:min(len(l.Scopes), maxScopes)]
			return nil
		})
		return errors.Join("to allow more, "+d.needsLogin, err)
	case !missing && response.StatusCode == http.StatusUnauthorized:
		_, err := d.read()
		return errors.Join(d.needsLogin, err)
	}
	return refusal(response)
}

// SignOut removes the login, and asks the authorization server to revoke it. It reports whether
// a login was removed, which may be so in spite of an error.
func (d *Desktop) SignOut(ctx context.Context) (removed bool, err error) {
	var l login
	err = d.locked(ctx, func() error {
		l, _ = d.read() // a damaged one is removed too
		return os.Remove(d.path)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil || l.RevokeURL == "" {
		return err == nil, err
	}
	for _, secret := range []string{l.Token.Refresh, l.Token.Access} {
		if secret != "" && err == nil {
			err = d.revoke(ctx, l, secret)
		}
	}
	return true, err
}

// revoke follows RFC 7009.
func (d *Desktop) revoke(ctx context.Context, l login, secret string) error {
	c := d.authority.withSecret(l.Client)
	form, inForm := url.Values{"token": {secret}, "client_id": {c.ID}}, c.style() == oauth2.AuthStyleInParams
	if inForm && c.Secret != "" {
		form.Set("client_secret", c.Secret)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.RevokeURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	if request.Header.Set("Content-Type", "application/x-www-form-urlencoded"); !inForm {
		request.SetBasicAuth(url.QueryEscape(c.ID), url.QueryEscape(c.Secret))
	}
	response, err := d.authority.http.Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK {
		return fmt.Errorf("the authorization server answered %d", response.StatusCode)
	}
	return nil
}
