package testpostgres

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Pooler starts PgBouncer in front of s, in transaction mode, for as long as the
// test lasts. It returns the superuser's URL. Clients share two server processes.
func (s *Server) Pooler(t testing.TB) (url string) {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/pgbouncer"); err != nil {
			t.Skip("PgBouncer is not installed")
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Require(t, err)
	pooler := &Server{Password: s.Password, Address: listener.Addr().String()}
	Require(t, listener.Close())
	_, serverPort, _ := net.SplitHostPort(s.Address)
	_, port, _ := net.SplitHostPort(pooler.Address)
	for name, text := range map[string]string{
		"users": fmt.Sprintf("%q %q\n", "tester", s.Password),
		"pgbouncer.ini": fmt.Sprintf(`[databases]
postgres = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
auth_type = plain
auth_file = users
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
server_login_retry = 0
`, serverPort, port),
	} {
		Require(t, os.WriteFile(filepath.Join(s.dir, name), []byte(text), 0o644))
	}
	process := exec.CommandContext(t.Context(), program, "pgbouncer.ini")
	process.Dir, process.Env, process.SysProcAttr = s.dir, []string{"LC_ALL=C"}, s.account
	Require(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() }) // the end of the test's context has killed it
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if err := pooler.Exec("SELECT 1"); err == nil {
			return pooler.URL()
		} else if time.Now().After(deadline) {
			t.Fatal("PgBouncer does not answer: ", err)
		}
	}
}
