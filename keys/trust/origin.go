package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
)

const maxRedirects = 5

// etagLife is how long an ETag is believed. Many hosts derive it from size and
// time, so a renewed or mended file can have the tag of the old one.
const etagLife = 10 * time.Minute

// An origin is where a trust file is published: a path, or a URL.
type origin struct {
	// name is fit for a log: it has no password or signed query.
	name   string
	url    *url.URL
	client http.Client

	etag   string
	body   []byte
	tagged time.Time
}

func newOrigin(location string, client *http.Client) (*origin, error) {
	if !strings.Contains(location, "://") {
		return &origin{name: location}, nil
	}
	address, err := url.Parse(strings.TrimSpace(location))
	if err != nil {
		return nil, fmt.Errorf("the trust file's URL: %w", errors.Unwrap(err))
	}
	o := &origin{name: address.Scheme + "://" + address.Host + address.EscapedPath(), url: address}
	if !names.IsSecureURL(address) {
		return nil, fmt.Errorf("%s: a trust file's URL must be HTTPS; plain HTTP is for loopback only", o.name)
	}
	if client != nil {
		o.client = *client
	}
	o.client.CheckRedirect = checkRedirect
	return o, nil
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	next.Header.Del("Referer") // the URL's query may be a secret
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case !names.IsSecureURL(next.URL), via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("it redirects to an address that is not HTTPS")
	}
	return nil
}

// read returns the file that is published now. A host that has not begun to
// answer within patience is given up on.
func (o *origin) read(ctx context.Context, patience time.Duration) ([]byte, error) {
	if o.url == nil {
		return textfile.Read(o.name, trustdoc.MaxBytes)
	}
	if err := o.get(ctx, patience); err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok {
			err = withURL.Err
		}
		return nil, fmt.Errorf("%s: %w", o.name, err)
	}
	return o.body, nil
}

func (o *origin) get(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, o.url.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Cache-Control", "no-cache")
	if time.Since(o.tagged) >= etagLife {
		o.forget()
	}
	if o.etag != "" {
		request.Header.Set("If-None-Match", o.etag)
	}
	silence := time.AfterFunc(patience, func() {
		cancel(fmt.Errorf("no answer in %s: %w", patience, context.DeadlineExceeded))
	})
	response, err := o.client.Do(request)
	silence.Stop()
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotModified && o.etag != "":
		return nil
	case response.StatusCode != http.StatusOK:
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	case response.ContentLength > trustdoc.MaxBytes:
		return textfile.TooLarge(trustdoc.MaxBytes)
	}
	body, err := textfile.ReadAll(response.Body, trustdoc.MaxBytes)
	if err != nil {
		return err
	}
	o.etag, o.body, o.tagged = response.Header.Get("ETag"), body, time.Now()
	return nil
}

// forget drops the ETag, so that the next read fetches the whole file.
func (o *origin) forget() { o.etag = "" }
