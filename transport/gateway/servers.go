package gateway

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/moby/sys/atomicwriter"

	"github.com/labelseal/labelseal/internal/names"
	"github.com/labelseal/labelseal/transport/internal/hostconfig"
	"github.com/labelseal/labelseal/transport/internal/mcpclient"
)

// Servers is the content of a config file. It may hold secrets, and prints only
// the servers' names.
type Servers struct {
	list []mcpclient.Config
	file hostconfig.File
	path string
}

// Format implements [fmt.Formatter].
func (s Servers) Format(f fmt.State, _ rune) {
	var all []string
	for _, server := range s.list {
		all = append(all, server.Name)
	}
	fmt.Fprint(f, all)
}

// LoadServers reads the file in which an MCP host lists its servers; docs/mcp-config.md
// has the hosts and their settings. An entry that cannot be honoured stops only
// that server. It is an error if no server is left.
func LoadServers(path string) (Servers, error) {
	dir, err := os.Getwd()
	if err != nil {
		return Servers{}, err
	}
	file, err := hostconfig.Load(path, hostconfig.Environment{Lookup: os.LookupEnv, Dir: dir})
	if err != nil {
		return Servers{}, err
	}
	servers := Servers{file: *file, path: path}
	for _, server := range file.Servers {
		servers.list = append(servers.list, server.Config)
	}
	return servers, nil
}

func (s Servers) entry(name string) hostconfig.Server {
	at := slices.IndexFunc(s.file.Servers, func(server hostconfig.Server) bool { return server.Name == name })
	if at < 0 {
		return hostconfig.Server{}
	}
	return s.file.Servers[at]
}

// named returns a server that a person has asked for.
func (s Servers) named(name string) (mcpclient.Config, error) {
	at := slices.IndexFunc(s.list, func(server mcpclient.Config) bool { return server.Name == name })
	if why := s.file.Stopped[name]; why != nil {
		return mcpclient.Config{}, fmt.Errorf("server %s is stopped: %w", names.Quote(name), why)
	} else if at < 0 {
		return mcpclient.Config{}, fmt.Errorf("%s is not one of the servers %v", names.Quote(name), s)
	}
	return s.list[at], nil
}

// stopped returns an error for each server whose entry cannot be honoured.
func (s Servers) stopped() []error { return s.file.Faults() }

// Warnings tells of settings that the gateway does not use, or that the user must carry over to the host.
func (s Servers) Warnings() []string { return slices.Clone(s.file.Notes) }

// Variables lists the environment variables that the servers' entries refer to.
func (s Servers) Variables() []string { return s.file.Variables() }

// HostEntry returns the settings that make a host run program as its gateway,
// and pass it [Servers.Variables]. An empty host means the one whose file this is.
func (s Servers) HostEntry(host, program string, args ...string) (string, error) {
	return s.file.Entry(host, append([]string{program}, args...))
}

// Detach copies the servers out of a host's own file, in which the gateway is
// to replace them, and returns the copy's path. It returns "" for any other
// file, and never overwrites a copy that differs.
func (s Servers) Detach() (path string, err error) {
	if path = s.file.CopyPath; path == "" {
		return "", nil
	}
	switch earlier, err := os.ReadFile(path); {
	case errors.Is(err, fs.ErrNotExist):
		return path, atomicwriter.WriteFile(path, s.file.Copy, 0o600)
	case err == nil && !bytes.Equal(earlier, s.file.Copy):
		return "", fmt.Errorf("%s holds an earlier copy of the servers; use it as the config, or remove it", path)
	default:
		return path, err
	}
}
