package forge

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

// StandIn is the script that a confined command runs as gh. It must lie in a folder beside [Mailbox].
//
//go:embed gh.sh
var StandIn string

// Mailbox is the folder of requests. They are plain files, since a sandbox forbids sockets, and a pipe would hang
// whatever walks the workspace.
//
// A file begins with a line of headerSize bytes. "labelseal-gh N" comes before N words that each end in NUL: the
// branch, its remote, and the arguments. We change it to "taken", and then to "answered STATUS N", which comes
// before N lines of standard error, and standard output.
const Mailbox = "gh-requests"

const (
	headerSize = 32
	maxRequest = 16 << 10
	maxAtOnce  = 16
	tick       = 100 * time.Millisecond
)

// A Request is what a command asks for.
type Request struct {
	Head, HeadURL string
	Arguments     []string
}

// An Answer is what gh wrote, and its exit status.
type Answer struct {
	Stdout, Stderr []byte
	Status         int
}

// A Server answers one conversation's requests.
type Server struct {
	// Folder holds the mailbox, and is relative to Workspace. Name begins the names of the conversation's files.
	Workspace, Folder, Name string
	Answer                  func(context.Context, Request) Answer
	// Wanted reports whether to go on.
	Wanted func() bool
}

// Serve returns once it is not wanted, and has ended all that it began.
func (s Server) Serve(ctx context.Context) {
	var running errgroup.Group
	running.SetLimit(maxAtOnce)
	ctx, cancel := context.WithCancel(ctx)
	for ; ctx.Err() == nil && s.Wanted(); time.Sleep(tick) {
		s.collect(ctx, &running)
	}
	cancel()
	_ = running.Wait() // none fails
}

// collect takes the new requests. Commands control all that is in the mailbox, so we create nothing there, never
// leave the workspace, and write only to a file that holds a request.
func (s Server) collect(ctx context.Context, running *errgroup.Group) {
	root, err := os.OpenRoot(s.Workspace)
	if err != nil {
		return
	}
	defer root.Close()
	mailbox := filepath.Join(s.Folder, Mailbox)
	folder, err := root.OpenFile(mailbox, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return
	}
	defer folder.Close()
	entries, _ := folder.ReadDir(-1) // the next tick tries again
	for _, entry := range entries {
		if !entry.Type().IsRegular() || !strings.HasPrefix(entry.Name(), s.Name+".") {
			continue
		}
		path := filepath.Join(mailbox, entry.Name())
		file, err := root.OpenFile(path, os.O_RDWR|syscall.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		request, whole := readRequest(file)
		reply := func() error {
			s.reply(ctx, file, filepath.Join(s.Workspace, path), request)
			return nil
		}
		if !whole || writeHeader(file, "taken") != nil {
			file.Close()
		} else if !running.TryGo(reply) {
			writeAnswer(file, Answer{Status: 1, Stderr: []byte("gh: too many are running at once; try again\n")})
		}
	}
}

// readRequest gives a request that is too long no arguments, so that it is refused.
func readRequest(file *os.File) (request Request, whole bool) {
	text, err := io.ReadAll(io.NewSectionReader(file, 0, maxRequest))
	header, body, _ := strings.Cut(string(text), "\n")
	count, asks := strings.CutPrefix(strings.TrimSpace(header), "labelseal-gh ")
	words := strings.Split(body, "\x00")
	if err != nil || !asks || len(words) < 3 || count != strconv.Itoa(len(words)-1) {
		return request, asks && len(text) == maxRequest
	}
	return Request{Head: words[0], HeadURL: words[1], Arguments: words[2 : len(words)-1]}, true
}

// reply stops early if the command no longer waits.
func (s Server) reply(ctx context.Context, file *os.File, path string, request Request) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for ; ctx.Err() == nil; time.Sleep(tick) {
			if _, err := os.Lstat(path); err != nil {
				cancel()
			}
		}
	}()
	writeAnswer(file, s.Answer(ctx, request))
}

func writeAnswer(file *os.File, a Answer) {
	defer file.Close()
	if len(a.Stderr) != 0 && !bytes.HasSuffix(a.Stderr, []byte("\n")) {
		a.Stderr = append(a.Stderr, '\n')
	}
	lines, body := bytes.Count(a.Stderr, []byte("\n")), slices.Concat(a.Stderr, a.Stdout)
	if _, err := file.WriteAt(body, headerSize); err != nil || file.Truncate(int64(headerSize+len(body))) != nil {
		a.Status = 1
	}
	_ = writeHeader(file, fmt.Sprint("answered ", a.Status, " ", lines)) // else the command gives up
}

func writeHeader(file *os.File, text string) error {
	_, err := file.WriteAt(fmt.Appendf(nil, "%-*s\n", headerSize-1, text), 0)
	return err
}
