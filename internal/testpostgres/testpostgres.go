// Package testpostgres runs a private PostgreSQL server on loopback, which a
// test may stop and start. It never touches any other server.
package testpostgres

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

var errNotInstalled = errors.New("PostgreSQL's server programs are not installed")

// A Server is a cluster in a temporary folder.
type Server struct {
	// Password is random, so no other server that took the port would let us in.
	Password string
	Address  string

	bin, dir string
	account  *syscall.SysProcAttr
	process  *exec.Cmd
	ended    chan struct{}
}

// New makes a cluster and starts it. The caller must call [Server.Remove].
func New() (*Server, error) { return launch(rand.Text(), (*Server).initialize) }

// launch starts a server on the data folder that fill makes.
func launch(password string, fill func(*Server) error, settings ...string) (*Server, error) {
	s := &Server{Password: password, bin: findPrograms()}
	if s.bin == "" {
		return nil, errNotInstalled
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Address = listener.Addr().String()
	err = errors.Join(s.create(fill), listener.Close())
	if err == nil {
		err = s.Start(settings...)
	}
	if err != nil {
		s.Remove()
		return nil, err
	}
	return s, nil
}

// For returns a server that lasts as long as the test, or skips the test.
func For(t testing.TB) *Server {
	t.Helper()
	s, err := New()
	Require(t, err)
	t.Cleanup(s.Remove)
	return s
}

// Require skips or fails the test, as an error from [New] calls for.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, errNotInstalled) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

func findPrograms() string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	if dir, err := exec.Command("pg_config", "--bindir").Output(); err == nil {
		dirs = append(dirs, strings.TrimSpace(string(dir)))
	}
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin")
	for _, dir := range append(dirs, debian...) {
		missing := func(program string) bool {
			_, err := os.Stat(filepath.Join(dir, program))
			return err != nil
		}
		if !slices.ContainsFunc([]string{"initdb", "postgres", "pg_basebackup", "pg_dump", "pg_restore"}, missing) {
			return dir
		}
	}
	return ""
}

func (s *Server) create(fill func(*Server) error) (err error) {
	if s.dir, err = os.MkdirTemp("", "labelseal-postgres-"); err != nil {
		return err
	}
	if s.account, err = unprivileged(s.dir); err != nil {
		return err
	}
	return fill(s)
}

func (s *Server) initialize() error {
	if err := os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.Password), 0o644); err != nil {
		return err
	}
	return s.run("initdb", "-D", "data", "-U", "tester", "--pwfile=password", "--auth=password", "--no-sync",
		"--no-locale", "-E", "UTF8")
}

func (s *Server) run(program string, args ...string) error {
	if output, err := s.command(program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, []string{"LC_ALL=C"}, s.account
	return cmd
}

// Start runs the server, with any further NAME=VALUE settings, and waits until
// it answers.
func (s *Server) Start(settings ...string) error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	host, port, _ := net.SplitHostPort(s.Address)
	process := s.command("postgres", "-D", "data", "-h", host, "-p", port, "-k", "", "-c", "max_connections=200")
	for _, setting := range settings {
		process.Args = append(process.Args, "-c", setting)
	}
	process.Stderr = log
	if err := process.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	s.process, s.ended = process, ended
	go func() {
		_ = process.Wait() // the log says why
		close(ended)
	}()
	for s.Exec("SELECT 1") != nil {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ended:
			text, _ := os.ReadFile(log.Name())
			return fmt.Errorf("postgres ended: %s", text)
		}
	}
	return nil
}

// Crash stops the server at once, with no checkpoint. Whatever it had not
// written to its log is lost.
func (s *Server) Crash() {
	if s.process != nil {
		_ = s.process.Process.Signal(syscall.SIGQUIT) // it may have ended already
		<-s.ended
	}
}

// Remove stops the server and deletes its files.
func (s *Server) Remove() {
	s.Crash()
	os.RemoveAll(s.dir)
}

// URL returns the superuser's connection string.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://tester:%s@%s/postgres?sslmode=disable", s.Password, s.Address)
}

// NewSchema returns a URL that sees only a new, empty schema.
func (s *Server) NewSchema() (url string, err error) {
	name := "test_" + strings.ToLower(rand.Text())
	return s.URL() + "&search_path=" + name, s.Exec("CREATE SCHEMA " + name)
}

// Exec runs a statement as the superuser.
func (s *Server) Exec(statement string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, s.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}

// Standby returns a running copy of s that follows it by streaming replication,
// for as long as the test lasts.
func (s *Server) Standby(t testing.TB) *Server {
	t.Helper()
	standby, err := launch(s.Password, func(standby *Server) error {
		return standby.run("pg_basebackup", "-d", s.URL(), "-D", "data", "-R", "--checkpoint=fast", "--no-sync")
	}, "fsync=off")
	Require(t, err)
	t.Cleanup(standby.Remove)
	return standby
}

// Promote makes a standby the primary.
func (s *Server) Promote() error { return s.Exec("SELECT pg_promote()") }

// Dump saves a backup, as pg_dump makes it.
func (s *Server) Dump() error {
	return s.run("pg_dump", "-d", s.URL(), "-Fc", "--no-sync", "-f", "backup")
}

// Restore puts back what [Server.Dump] saved.
func (s *Server) Restore() error { return s.run("pg_restore", "-d", s.URL(), "--clean", "backup") }

// ServeTLS restarts the server with a certificate and its key, as PEM.
func (s *Server) ServeTLS(certificate, key []byte) error {
	s.Crash()
	for name, data := range map[string][]byte{"server.crt": certificate, "server.key": key} {
		// The server wants to own its key, so a program with its account writes the file.
		write := exec.Command("sh", "-c", `umask 077 && cat > "data/$0"`, name)
		write.Dir, write.SysProcAttr, write.Stdin = s.dir, s.account, bytes.NewReader(data)
		if err := write.Run(); err != nil {
			return err
		}
	}
	return s.Start("ssl=on", "fsync=off")
}
