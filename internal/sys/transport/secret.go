// Package transport secures all traffic between nodes, workers and clients: mutual TLS 1.3 on one port, under a certificate authority that
// is derived from the cluster's secret. Start with secret.go, then port.go and dial.go. Everything here is safe for concurrent use.
package transport

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/internal/sys/disk"
)

// The bounds of a secret's text. `shuffled secret new` writes 64 hex digits, but any random text will do.
const (
	minSecretBytes = 32
	maxSecretBytes = 4096
)

// ErrNoSecret is wrapped by the error of LoadSecret when there is no file.
var ErrNoSecret = errors.New("no secret")

var errNoPath = errors.New("this account has no config folder to hold the cluster's secret: give --secret-file")

// Secret is a cluster's secret, and the keys that are derived from it.
type Secret struct {
	gossipKey    []byte
	authority    *x509.Certificate
	authorityKey *ecdsa.PrivateKey
	tls          *tls.Config
}

// LoadSecret reads the secret at path, ignoring surrounding white space and a byte order mark. Its errors tell the user what to fix.
func LoadSecret(path string) (*Secret, error) {
	if path == "" {
		return nil, errNoPath
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w at %s: copy the cluster's secret file there from its first node, or name a copy with --secret-file",
			ErrNoSecret, path)
	} else if err != nil {
		return nil, fmt.Errorf("read the secret: %w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the secret: %w", err)
	}
	trimmed := bytes.TrimSpace(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if len(trimmed) < minSecretBytes || len(text) > maxSecretBytes {
		return nil, fmt.Errorf("%s is no secret, which has %d to %d characters: copy the cluster's again, or make one with `shuffled secret new`",
			path, minSecretBytes, maxSecretBytes)
	}
	if worldReadable(path) {
		return nil, fmt.Errorf("every account of this machine can read the secret, and so run jobs: `chmod o= %s`, and replace the secret if you do not trust them all", path)
	}
	return derive(trimmed)
}

// worldReadable reports whether every account can reach and read a file that its owner can write, such as the mode 0644 that the usual
// umask gives a copy. Mode 0444 is accepted as deliberate: container platforms mount secrets with it.
func worldReadable(path string) bool {
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path) // A path that cannot be resolved, such as a pipe's, becomes "", which Stat refuses.
	for needed := fs.FileMode(0o204); ; path, needed = filepath.Dir(path), 0o001 {
		if info, err := os.Stat(path); err != nil || info.Mode()&needed != needed {
			return false
		} else if path == "/" {
			return true
		}
	}
}

// CreateSecret writes a new secret to path, with mode 0600. It never replaces a file: the error then wraps fs.ErrExist.
func CreateSecret(path string) (*Secret, error) {
	if path == "" {
		return nil, errNoPath
	}
	random := make([]byte, 32)
	rand.Read(random)
	text := hex.EncodeToString(random)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = disk.Create(path, []byte(text+"\n")) // atomically, since other nodes on the machine may be about to read it
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s: %w, and a secret is never replaced: remove it first, or choose another --secret-file", path, fs.ErrExist)
	} else if err != nil {
		return nil, fmt.Errorf("write the secret to %s: %w", path, err)
	}
	return derive([]byte(text))
}

// derive computes the keys from a secret's text. It must never change, or old and new nodes could not connect during an upgrade.
func derive(text []byte) (*Secret, error) {
	keys, err := hkdf.Key(sha256.New, text, nil, "shuffled keys 1", 96)
	if err != nil {
		return nil, err
	}
	secret := &Secret{gossipKey: keys[:32:32]}
	if secret.authorityKey, err = parseKey(keys[32:64]); err != nil {
		return nil, err
	}
	if secret.authority, err = newAuthority(secret.authorityKey); err != nil {
		return nil, err
	}
	holder, err := secret.issue(nodeTemplate(), keys[64:])
	if err != nil {
		return nil, err
	}
	secret.tls, err = holder.tlsConfig()
	return secret, err
}

// GossipKey returns the AES-256 key of the gossip packets.
func (s *Secret) GossipKey() []byte { return bytes.Clone(s.gossipKey) }
