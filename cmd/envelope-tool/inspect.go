package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/labelseal/labelseal/capability"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/internal/terminal"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
)

// An inspection keeps what a file says under "claims", so that no script takes
// it for the output of verify.
type inspection struct {
	Verified bool   `json:"verified"`
	Kind     string `json:"kind"`
	Claims   any    `json:"claims"`
}

func (a *app) inspectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "inspect FILE",
		Short: "Show what a file says, without verifying it",
		Long: `Show what an envelope, delegation, declaration, approval, trust file or key says
of itself; - is standard input. Nothing is verified, so decide nothing by it.
Neither an envelope's content nor a key's secret is printed.`,
		Example: "  envelope-tool inspect page.env",
		Args:    cobra.ExactArgs(1),
		RunE:    func(_ *cobra.Command, args []string) error { return a.inspect(args[0]) },
	}
}

func (a *app) inspect(path string) error {
	data, err := a.readInput(path, trustdoc.MaxBytes)
	if err != nil {
		return err
	}
	found, err := identify(data)
	if err != nil {
		return fmt.Errorf("%s: %w", inputName(path), err)
	}
	claims, err := json.Marshal(found.Claims, json.Deterministic(true))
	if err != nil {
		return err
	}
	return a.report(found, func(w io.Writer) {
		fmt.Fprintf(w, "UNVERIFIED %s: anyone could have written this.\n", found.Kind)
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		printLeaves(table, claims)
		table.Flush()
	})
}

func identify(data []byte) (inspection, error) {
	u, notEnvelope := envelope.Inspect(data)
	if !errors.Is(notEnvelope, envelope.ErrAbsent) {
		return inspection{Kind: "envelope", Claims: describeEnvelope(&u)}, notEnvelope
	}
	if bytes.HasPrefix(data, []byte(coseSign1)) {
		return identifyCapability(data)
	}
	if key, err := keys.Parse(data); err == nil {
		return inspection{Kind: "private key", Claims: describeKey(key.PublicKey())}, nil
	}
	if key, err := keys.ParsePublic(data); err == nil {
		return inspection{Kind: "public key", Claims: describeKey(key)}, nil
	}
	// Only a trust file may meet a parser whose errors quote it: this could be a broken key.
	if text, err := textfile.Decode(data); err == nil && bytes.Contains(text, []byte(`"labelseal-trust/`)) {
		claims, err := describeTrust(text)
		return inspection{Kind: "trust file", Claims: claims}, err
	}
	return inspection{}, fmt.Errorf("not a declaration, an approval, a trust file or an Ed25519 key, and %w",
		notEnvelope)
}

type keyClaims struct {
	KeyID  keys.ID        `json:"kid"`
	Public keys.PublicKey `json:"public"`
}

func describeKey(key keys.PublicKey) keyClaims { return keyClaims{KeyID: key.ID(), Public: key} }

type envelopeClaims struct {
	Tool        string            `json:"tool"`
	ID          string            `json:"id"`
	KeyID       keys.ID           `json:"kid"`
	Issued      time.Time         `json:"issued"`
	Expires     time.Time         `json:"expires"`
	Nonce       string            `json:"nonce,omitzero"`
	Request     string            `json:"request,omitzero"`
	Revision    string            `json:"revision,omitzero"`
	Status      *int              `json:"status,omitzero"`
	Notes       map[string]string `json:"notes,omitzero"`
	Parts       []partClaims      `json:"parts"`
	Declaration any               `json:"declaration,omitzero"`
	Inputs      []string          `json:"inputs,omitzero"`
	Receiver    string            `json:"receiver,omitzero"`
	Sources     []sourceClaims    `json:"sources,omitzero"`
	Delegation  *delegationClaims `json:"delegation,omitzero"`
}

type sourceClaims struct {
	KeyID    keys.ID `json:"kid"`
	Tool     string  `json:"tool"`
	Revision string  `json:"revision,omitzero"`
}

type partClaims struct {
	Label       lattice.Label `json:"label"`
	ContentType string        `json:"content_type"`
	SHA256      string        `json:"sha256"`
}

func describeEnvelope(u *envelope.Unverified) envelopeClaims {
	claims := envelopeClaims{
		Tool: u.Tool, ID: u.ID.String(), KeyID: u.KeyID, Issued: u.Issued, Expires: u.Expires,
		Nonce: hex.EncodeToString(u.Nonce), Revision: u.Revision, Status: u.Status, Notes: u.Notes,
		Receiver: u.Receiver, Delegation: describeDelegation(u.Delegation),
	}
	if !u.Request.IsZero() {
		claims.Request = u.Request.String()
	}
	for _, part := range u.Claims {
		claims.Parts = append(claims.Parts,
			partClaims{Label: part.Label, ContentType: part.ContentType, SHA256: part.Digest.String()})
	}
	for _, source := range u.Sources {
		claims.Sources = append(claims.Sources, sourceClaims(source))
	}
	for _, input := range u.Inputs {
		claims.Inputs = append(claims.Inputs, input.String())
	}
	if u.Declaration != nil {
		claims.Declaration = "unreadable"
		if declaration, err := capability.InspectDeclaration(u.Declaration); err == nil {
			claims.Declaration = describeDeclaration(&declaration)
		}
	}
	return claims
}

// trustClaims has no pin: one taken from the file that it is to check would prove nothing.
type trustClaims struct {
	Roots  []trust.Root   `json:"roots"`
	Bundle trust.Contents `json:"bundle"`
}

func describeTrust(data []byte) (trustClaims, error) {
	file, err := trustdoc.Parse(data)
	if err != nil {
		return trustClaims{}, err
	}
	claims := trustClaims{Roots: make([]trust.Root, len(file.Roots))}
	for i, root := range file.Roots {
		if err := decodePayload(root, &claims.Roots[i]); err != nil {
			return trustClaims{}, fmt.Errorf("root %d: %w", i+1, err)
		}
	}
	if err := decodePayload(file.Bundle, &claims.Bundle); err != nil {
		return trustClaims{}, fmt.Errorf("bundle: %w", err)
	}
	return claims, nil
}

func decodePayload[T trust.Root | trust.Contents](document trustdoc.JWS, into *T) error {
	payload, err := document.Unverified()
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, into)
}

// printLeaves prints one escaped line for each value in a JSON document, with its path.
func printLeaves(w io.Writer, document []byte) {
	in := jsontext.NewDecoder(bytes.NewReader(document))
	for {
		token, err := in.ReadToken()
		if err != nil {
			return
		}
		text := token.String()
		container, length := in.StackIndex(in.StackDepth())
		switch kind := token.Kind(); {
		case kind == '[' && in.PeekKind() == ']':
			text = "none"
		case strings.ContainsRune("{}[]", rune(kind)), container == '{' && length%2 == 1: // a member's name
			continue
		}
		fmt.Fprintf(w, "  %s\t%s\n", terminal.Escape(string(in.StackPointer()[1:])), terminal.Escape(text))
	}
}
