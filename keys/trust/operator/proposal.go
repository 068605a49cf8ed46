package operator

import (
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/labelseal/labelseal/internal/signing"
	"github.com/labelseal/labelseal/internal/textfile"
	"github.com/labelseal/labelseal/internal/trustdoc"
	"github.com/labelseal/labelseal/keys"
	"github.com/labelseal/labelseal/keys/trust"
)

const (
	proposalFormat   = "labelseal-root-proposal/1"
	maxProposalBytes = 256 << 10
)

// ErrProposal reports a proposal that is malformed, or is for another root.
var ErrProposal = errors.New("invalid root proposal")

// A Proposal is the next root, on its way round the holders of root keys. It
// holds no secret. It carries the root that it follows, bound by its digest,
// so a holder can see what changes with nothing but this file.
type Proposal struct {
	file           proposalFile
	previous, root trust.Root
}

type proposalFile struct {
	Format   string       `json:"format"`
	Previous string       `json:"previous"`
	Root     trustdoc.JWS `json:"root"`
}

// LoadProposal is [ParseProposal] on the contents of a file.
func LoadProposal(path string) (*Proposal, error) {
	data, err := textfile.Read(path, maxProposalBytes)
	if err != nil {
		return nil, err
	}
	proposal, err := ParseProposal(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return proposal, nil
}

// ParseProposal reads what [Proposal.Encode] wrote.
func ParseProposal(data []byte) (*Proposal, error) {
	if len(data) > maxProposalBytes {
		return nil, fmt.Errorf("%w: %w", ErrProposal, textfile.TooLarge(maxProposalBytes))
	}
	var file proposalFile
	text, err := textfile.Decode(data)
	if err != nil || trustdoc.Unmarshal(text, &file) != nil || file.Format != proposalFormat {
		// No detail: the likely slip is a private key in the proposal's place.
		return nil, fmt.Errorf("%w: not a %s file, as trust root propose writes", ErrProposal, proposalFormat)
	}
	return newProposal(file)
}

func newProposal(file proposalFile) (*Proposal, error) {
	previous, digest, previousErr := readRoot(trustdoc.JWS{Payload: file.Previous})
	root, _, err := readRoot(file.Root)
	if err := errors.Join(previousErr, err); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrProposal, err)
	}
	if root.Previous != digest || root.Version != previous.Version+1 {
		return nil, fmt.Errorf("%w: it does not follow the root that it carries", ErrProposal)
	}
	p := &Proposal{file: file, previous: previous, root: root}
	p.file.Root.Signatures = nil
	p.adopt(file.Root.Signatures)
	return p, nil
}

func readRoot(document trustdoc.JWS) (root trust.Root, digest trust.Pin, err error) {
	payload, err := document.Unverified()
	if err == nil {
		err = trustdoc.Unmarshal(payload, &root)
	}
	if err == nil {
		err = root.Check()
	}
	return root, sha256.Sum256(payload), err
}

// Encode returns the proposal as a file.
func (p *Proposal) Encode() ([]byte, error) {
	data, err := json.Marshal(p.file, jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

// Previous returns the root in force. The caller must not change its slices.
func (p *Proposal) Previous() trust.Root { return p.previous }

// Root returns the proposed root. The caller must not change its slices.
func (p *Proposal) Root() trust.Root { return p.root }

// Digest names the proposed root, for holders to compare by another channel.
func (p *Proposal) Digest() trust.Pin {
	payload, _ := p.file.Root.Unverified() // decoded once already
	return sha256.Sum256(payload)
}

// Sign adds the signature of a root key, old or new. Signing twice changes nothing.
func (p *Proposal) Sign(signer crypto.Signer) error {
	key, err := signing.Fix(signer)
	if err != nil {
		return err
	}
	if !slices.Contains(p.holders(), key.Public) {
		return fmt.Errorf("%w: %s is not a root key of root %d or of root %d",
			ErrUnknownKey, key.Public, p.previous.Version, p.root.Version)
	}
	signed := trustdoc.JWS{Payload: p.file.Root.Payload}
	if err := signed.Sign(signer, trustdoc.Root); err != nil {
		return err
	}
	p.adopt(signed.Signatures)
	return nil
}

// Merge takes in the signatures of another copy of the same proposal.
func (p *Proposal) Merge(other *Proposal) error {
	if other.file.Root.Payload != p.file.Root.Payload {
		return fmt.Errorf("%w: these are copies of different proposals", ErrProposal)
	}
	p.adopt(other.file.Root.Signatures)
	return nil
}

// Missing returns how many more keys must sign: of the root in force, and of
// the proposed one. A key that is in both counts for both.
func (p *Proposal) Missing() (previous, proposed int) {
	missing := func(root trust.Root) int { return max(0, root.Threshold-len(p.signers(root.Keys))) }
	return missing(p.previous), missing(p.root)
}

func (p *Proposal) holders() []keys.PublicKey { return slices.Concat(p.previous.Keys, p.root.Keys) }

func (p *Proposal) signers(among []keys.PublicKey) []keys.PublicKey {
	signers, _ := p.file.Root.Signers(trustdoc.Root, among) // adopt keeps only good ones
	return signers
}

// adopt keeps each holder's first good signature, and nothing else.
func (p *Proposal) adopt(signatures []trustdoc.Signature) {
	signed := p.signers(p.holders())
	for _, signature := range signatures {
		one := trustdoc.JWS{Payload: p.file.Root.Payload, Signatures: []trustdoc.Signature{signature}}
		if by, _ := one.Signers(trustdoc.Root, p.holders()); len(by) == 1 && !slices.Contains(signed, by[0]) {
			signed, p.file.Root.Signatures = append(signed, by[0]), append(p.file.Root.Signatures, signature)
		}
	}
}
