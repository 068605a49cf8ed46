package httpseal

import "log/slog"

// defaultMaxRequestBytes bounds the body of a request that carries a nonce.
const defaultMaxRequestBytes = 16 << 20

// An Option changes a default of [Fixed], [PerResponse] or [ServeAgent].
type Option func(*adapter)

// WithMaxRequestBytes bounds a request's body, which is read into memory before
// the handler runs, in place of 16 MiB.
func WithMaxRequestBytes(limit int) Option { return func(a *adapter) { a.maxRequest = limit } }

// WithMaxResponseBytes bounds a response's body, which is held in memory until
// it is signed. The default is 64 MiB. The Sealer has a limit of its own.
func WithMaxResponseBytes(limit int) Option { return func(a *adapter) { a.maxResponse = limit } }

// WithStrippedPrefix names what a proxy in front removes from each path, such as
// "/tools", so that the digest is of what the caller sent. [net/http.StripPrefix]
// needs no such thing.
func WithStrippedPrefix(prefix string) Option { return func(a *adapter) { a.prefix = prefix } }

// WithLogger is told of each response that could not be signed as the handler
// wrote it, in place of [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(a *adapter) { a.logger = logger } }
