package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/transport/httpseal"
	"github.com/labelseal/labelseal/verify"
)

const maxHeaderFileBytes = 1 << 20

// httpToken is the grammar of methods and of headers' names.
var httpToken = regexp.MustCompile("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

type httpFlags struct {
	trust                               trustFlags
	tool, method, body, headerFile, out string
	headers                             []string
	timeout                             time.Duration
	maxBytes                            int
}

type httpVerdict struct {
	verdict
	Location string `json:"location,omitzero"`
}

func (a *app) callCommand() *cobra.Command {
	var f httpFlags
	cmd := &cobra.Command{
		Use:   "call URL --tool T",
		Short: "Call an HTTP tool with a nonce, and verify its answer",
		Long: `Call an HTTP tool with a new nonce, verify its answer, and print its label and
its signed status. Redirects are not followed.

A verified answer exits 0, whatever its status. Any other answer is TOP: the
command then gives the reason, writes nothing to --out, and exits 1. With no
answer at all, it exits 2.`,
		Example: `  envelope-tool call 'https://tools.example/fetch?page=home' --tool web/fetch --out page.html
  echo '{"page":"home"}' | envelope-tool call https://tools.example/fetch --tool web/fetch \
    --body - --header-file token.txt --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return a.callHTTP(cmd.Context(), &f, args[0]) },
	}
	f.trust.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.tool, "tool", "", "the `NAME` of the tool that must have signed the answer")
	flags.StringVar(&f.method, "method", "", "the HTTP `METHOD` (default GET, or POST with --body)")
	flags.StringVar(&f.body, "body", "",
		"the `FILE` to send, or - for standard input; JSON, unless a header gives another Content-Type")
	flags.StringArrayVar(&f.headers, "header", nil, "a header to send, as `'NAME: VALUE'`; repeat for more")
	flags.StringVar(&f.headerFile, "header-file", "",
		"a `FILE` of headers, one a line, which keeps a token off the command line")
	flags.StringVar(&f.out, "out", "", "the `FILE` for the content, or - for standard output")
	flags.DurationVar(&f.timeout, "timeout", httpseal.DefaultTimeout, "how long the whole call may take")
	flags.IntVar(&f.maxBytes, "max-bytes", envelope.DefaultMaxBytes, "the largest request or envelope, in `BYTES`")
	requireFlags(cmd, "tool")
	return cmd
}

func (a *app) callHTTP(ctx context.Context, f *httpFlags, address string) error {
	if f.maxBytes <= 0 || f.timeout <= 0 {
		return errors.New("--max-bytes and --timeout must be positive")
	}
	reporter, err := a.claimStdout(f.out)
	if err != nil {
		return err
	}
	// All that can fail here fails before the call, which may not be safe to repeat.
	if err := a.checkCallOutput(f.out, f.body, f.headerFile); err != nil {
		return err
	}
	request, err := a.httpRequest(ctx, f, address)
	if err != nil {
		return err
	}
	bundle, err := f.trust.bundle(ctx)
	if err != nil {
		return err
	}
	verifier, err := verify.New(bundle, verify.WithMaxBytes(f.maxBytes))
	if err != nil {
		return err
	}
	client := httpseal.Client{HTTP: &http.Client{Timeout: f.timeout}, MaxBytes: f.maxBytes}
	result, why := client.Do(request, verifier, strings.TrimSpace(f.tool))
	reason, answered := errors.AsType[verify.Reason](why)
	switch {
	case errors.Is(why, context.DeadlineExceeded):
		return fmt.Errorf("%s gave no whole answer within --timeout %s", request.URL.Host, f.timeout)
	case why != nil && !answered:
		return why
	case why == nil && f.out != "":
		if err := a.writeOutput(f.out, contentMode,
			func(w io.Writer) error { return writeParts(w, result.Parts()) }); err != nil {
			return err
		}
	}
	v := httpVerdict{verdict: verdictOf(result, why)}
	v.Reason = reason
	if why == nil { // it is content, like what --out gets
		v.Location = result.Seal().Notes[httpseal.LocationNote]
	}
	return reporter.reportHTTPVerdict(v)
}

func (a *app) checkCallOutput(out string, needed ...string) error {
	if out == "" {
		return nil
	}
	if err := refuseOverwrite(out, needed...); err != nil {
		return err
	}
	return a.writeOutput(out, contentMode,
		func(io.Writer) error { return nil }) // with no write, the file stays as it is
}

// httpRequest quotes neither the URL nor a header in its errors: they can hold credentials.
func (a *app) httpRequest(ctx context.Context, f *httpFlags, address string) (*http.Request, error) {
	if err := stdinOnce([]string{f.body, f.headerFile}); err != nil {
		return nil, err
	}
	header, err := a.httpHeader(f)
	if err != nil {
		return nil, err
	}
	method, body := http.MethodGet, []byte(nil)
	if f.body != "" {
		if body, err = a.readInput(f.body, f.maxBytes); err != nil {
			return nil, err
		}
		method = http.MethodPost
		if header.Values("Content-Type") == nil {
			header.Set("Content-Type", "application/json")
		}
	}
	if method = cmp.Or(strings.ToUpper(strings.TrimSpace(f.method)), method); !httpToken.MatchString(method) {
		return nil, errors.New("--method must be one word, such as PUT")
	}
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSpace(address), bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL cannot be parsed; begin it with http:// or https://, " +
			"and percent-encode special characters, in a password too")
	}
	request.Header, request.Host = header, header.Get("Host")
	return request, nil
}

func (a *app) httpHeader(f *httpFlags) (http.Header, error) {
	header := http.Header{}
	add := func(line string) bool {
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		header.Add(name, value)
		return found && httpToken.MatchString(name)
	}
	for i, line := range f.headers {
		if !add(line) {
			return nil, fmt.Errorf("--header number %d is not NAME: VALUE", i+1)
		}
	}
	if f.headerFile == "" {
		return header, nil
	}
	data, err := a.readInput(f.headerFile, maxHeaderFileBytes)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return nil, err
	}
	for i, line := range strings.Split(string(data), "\n") {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && !add(line) {
			return nil, fmt.Errorf("%s: line %d is not NAME: VALUE", inputName(f.headerFile), i+1)
		}
	}
	return header, nil
}

func (a *app) reportHTTPVerdict(v httpVerdict) error {
	err := a.report(v, func(w io.Writer) {
		_ = a.reportVerdict(v.verdict) // as text it fails only to say TOP
		if v.Status != nil {
			fmt.Fprintln(w, strings.TrimSpace(fmt.Sprintf("Status: %d %s", *v.Status, http.StatusText(*v.Status))))
		}
		if v.Location != "" {
			fmt.Fprintln(w, "Location:", terminal.Escape(v.Location))
		}
	})
	if err == nil && v.Label.IsTop() {
		return errRefused
	}
	return err
}
