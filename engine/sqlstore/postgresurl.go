package sqlstore

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/labelseal/labelseal/internal/names"
)

var setsSSLMode = regexp.MustCompile(`[?&]sslmode=[^&]`)

func parsePostgresURL(url string) (*pgx.ConnConfig, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(url), "://")
	if scheme = strings.ToLower(scheme); !found || scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("the database's URL must begin with postgres://")
	}
	// Part of such a password would be taken for a host or a database, and printed as one.
	if at := strings.LastIndex(rest, "@"); at >= 0 && strings.ContainsAny(rest[:at], "@/?") {
		return nil, errors.New("the database's URL is ambiguous; " +
			"in a name or a password, write @ as %40, / as %2F and ? as %3F")
	}
	config, err := pgx.ParseConfig(scheme + "://" + rest)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("a file that the database's URL names: %w", unread)
	}
	if err != nil {
		// pgx quotes the URL, and does not promise to mask the password of a bad one.
		return nil, errors.New("the database's URL, or a PG variable, is not valid; " +
			"expected postgres://USER:PASSWORD@HOST:PORT/DATABASE?sslmode=MODE, with % written as %25")
	}
	if !setsSSLMode.MatchString(rest) && os.Getenv("PGSSLMODE") == "" {
		verifyOtherMachines(config)
	}
	return config, nil
}

// verifyOtherMachines replaces the driver's default, which is to try TLS with any
// certificate and then no TLS. Whoever could pose as the database could clean any label.
func verifyOtherMachines(config *pgx.ConnConfig) {
	var kept []*pgconn.FallbackConfig
	for _, route := range routes(config) {
		if last := len(kept) - 1; last >= 0 && !names.IsLoopback(route.Host) && isPlainRetry(route, kept[last]) {
			kept[last].TLSConfig.InsecureSkipVerify, kept[last].TLSConfig.ServerName = false, route.Host
		} else {
			kept = append(kept, route)
		}
	}
	config.Fallbacks = kept[1:]
}

// isPlainRetry never holds for a Unix socket, which has no route with TLS.
func isPlainRetry(route, before *pgconn.FallbackConfig) bool {
	return route.TLSConfig == nil && before.TLSConfig != nil && address(route) == address(before)
}

func adviseOnTLS(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	if unverified || err != nil && strings.Contains(err.Error(), "server refused TLS") { // pgx gives that no type
		return fmt.Errorf("%w; by default, a server on another machine must have a valid certificate: "+
			"add sslrootcert=FILE to the URL to name its authority, or, on a network that you trust, "+
			"sslmode=require or sslmode=disable", err)
	}
	return err
}
