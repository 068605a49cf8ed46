package dryrun

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/labelseal/labelseal/engine"
	"github.com/labelseal/labelseal/engine/store"
	"github.com/labelseal/labelseal/envelope"
	"github.com/labelseal/labelseal/keys/trust"
	"github.com/labelseal/labelseal/lattice"
	"github.com/labelseal/labelseal/verify"
)

// unknownTool stands for the tool of a file that does not name one.
const unknownTool = "unknown-tool"

// A File is the contents of a file that is expected to hold an envelope.
type File struct {
	Name string
	Data []byte
}

// claimed is unverified, and empty if the file is no envelope.
func (f File) claimed() envelope.Header {
	claimed, _ := envelope.Inspect(f.Data)
	return claimed.Header
}

func (f File) sanitized() bool { return len(f.claimed().Inputs) != 0 }

// An input is a file that a sanitizer was given.
type input struct {
	value engine.Value
	// digests holds the digest of each part.
	digests []envelope.Digest
	// used says that a later input was made from it.
	used bool
}

func (i *input) namedBy(file File) bool {
	named := file.claimed().Inputs
	return slices.ContainsFunc(i.digests, func(d envelope.Digest) bool { return slices.Contains(named, d) })
}

// inputs holds the files that, according to the user, the sanitized files were made from.
type inputs struct {
	session *engine.Session
	all     []*input
}

// takeInputs ingests files in order. One that is itself sanitized is made from
// every earlier one that it names, so a clean copy of the same bytes hides nothing.
func takeInputs(
	ctx context.Context, policy engine.Policy, bundle *trust.Bundle, maxBytes int, files []File,
	options ...engine.SessionOption,
) (*inputs, error) {
	eng, err := engine.New(engine.Config{
		Store: store.NewMemory(), Trust: bundle, Policy: policy,
		MaxBytes: math.MaxInt32, Verify: []verify.Option{verify.WithMaxBytes(maxBytes)},
	})
	if err != nil {
		return nil, err
	}
	in := &inputs{}
	if in.session, err = eng.NewSession(ctx, "check", options...); err != nil {
		return nil, err
	}
	// Reading gives the parts, and must not raise the context that is asked about.
	reader, err := eng.NewSession(ctx, "reader")
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if err := in.take(ctx, file, reader); err != nil {
			return nil, err
		}
	}
	return in, nil
}

func (in *inputs) take(ctx context.Context, file File, reader *engine.Session) error {
	value, err := in.ingest(ctx, file, func(earlier *input) bool {
		named := earlier.namedBy(file)
		earlier.used = earlier.used || named
		return named
	})
	if err != nil {
		return err
	}
	given, err := in.session.Give(ctx, value.ID, reader)
	if err != nil {
		return err
	}
	content, err := reader.Read(ctx, given.ID)
	taken := &input{value: value}
	for _, part := range content.Parts {
		taken.digests = append(taken.digests, envelope.DigestOf(part.Content))
	}
	in.all = append(in.all, taken)
	return err
}

func (in *inputs) ingest(ctx context.Context, file File, madeFrom func(*input) bool) (engine.Value, error) {
	var ids []string
	for _, earlier := range in.all {
		if madeFrom(earlier) {
			ids = append(ids, earlier.value.ID)
		}
	}
	response := engine.Response{Body: file.Data, Peer: file.Name}
	return in.session.Ingest(ctx, cmp.Or(file.claimed().Tool, unknownTool), response, ids...)
}

// ingestResults returns the values of files. No input is ignored: those that no
// other input used go to the files that are sanitized or, if none is, to all.
func (in *inputs) ingestResults(ctx context.Context, files []File) (ids []string, err error) {
	anySanitized := slices.ContainsFunc(files, File.sanitized)
	for _, file := range files {
		takesRest := file.sanitized() || !anySanitized
		value, err := in.ingest(ctx, file, func(i *input) bool { return takesRest && !i.used || i.namedBy(file) })
		if err != nil {
			return nil, err
		}
		ids = append(ids, value.ID)
	}
	return ids, nil
}

// LabelInputs returns what [verify.Call.Inputs] needs, and calls top for each file that is TOP.
func LabelInputs(
	ctx context.Context, bundle *trust.Bundle, maxBytes int, files []File, top func(File, verify.Reason),
) (map[envelope.Digest]lattice.Label, error) {
	in, err := takeInputs(ctx, engine.Policy{}, bundle, maxBytes, files)
	if err != nil {
		return nil, err
	}
	labels := map[envelope.Digest]lattice.Label{}
	for n, taken := range in.all {
		if taken.value.Label.IsTop() {
			top(files[n], taken.value.Reason)
		}
		for i, digest := range taken.digests {
			label := taken.value.Parts[i].Label
			if earlier, seen := labels[digest]; seen {
				label = label.Join(earlier)
			}
			labels[digest] = label
		}
	}
	return labels, nil
}
