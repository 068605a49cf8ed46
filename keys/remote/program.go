package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/crypto/ed25519"

	"github.com/labelseal/labelseal/keys"
)

// A program is the absolute path of one that speaks for a key. No shell reads it.
type program string

func openProgram(ctx context.Context, name string) (*Signer, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%w; give one program, with no arguments", errors.Unwrap(err))
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	printed, err := program(path).run(ctx, "public", nil)
	if err != nil {
		return nil, err
	}
	public, err := keys.ParsePublic(printed)
	if err != nil {
		return nil, fmt.Errorf(`what "public" printed: %w`, err)
	}
	return &Signer{name: programPrefix + path, public: public, sign: program(path).sign}, nil
}

func (p program) sign(ctx context.Context, message []byte) ([]byte, error) {
	signature, err := p.run(ctx, "sign", message)
	if err == nil && len(signature) != ed25519.SignatureSize {
		err = fmt.Errorf("%w: it wrote %d bytes, not %d raw ones with no newline",
			ErrWrongSignature, len(signature), ed25519.SignatureSize)
	}
	return signature, err
}

func (p program) run(ctx context.Context, verb string, input []byte) ([]byte, error) {
	var stdout, stderr bounded
	cmd := exec.CommandContext(ctx, string(p), verb)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	cmd.WaitDelay = time.Second // a helper that it started may keep its pipes open
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return nil, fmt.Errorf("%q failed: %w, saying %s", verb, cmp.Or(ctx.Err(), err), quote(string(stderr)))
	}
	return stdout, nil
}

// bounded holds a program's output, and closes the pipe of one that does not stop.
type bounded []byte

func (b *bounded) Write(data []byte) (int, error) {
	if len(*b)+len(data) > maxAnswer {
		return 0, fmt.Errorf("it wrote more than %d bytes", maxAnswer)
	}
	*b = append(*b, data...)
	return len(data), nil
}
