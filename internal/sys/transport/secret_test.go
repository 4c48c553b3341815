package transport

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSecret(t *testing.T) *Secret {
	secret, err := CreateSecret(filepath.Join(t.TempDir(), "secret"))
	must(t, err)
	return secret
}

func loadText(t *testing.T, text string) (*Secret, error) {
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return LoadSecret(path)
}

func TestASecretThatEveryAccountCanReadIsRefused(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "shuffled-secret-") // since TMPDIR may be private
	must(t, err)
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "secret")
	_, err = CreateSecret(path)
	must(t, err)
	for _, modes := range []struct {
		dir, file fs.FileMode
		refused   bool
	}{{0o755, 0o644, true}, {0o711, 0o666, true}, {0o700, 0o644, false}, {0o755, 0o640, false}, {0o755, 0o444, false}} {
		must(t, errors.Join(os.Chmod(dir, modes.dir), os.Chmod(path, modes.file)))
		if _, err := LoadSecret(path); (err != nil) != modes.refused || err != nil && !strings.Contains(err.Error(), "chmod o= "+path) {
			t.Errorf("%+v gives %v", modes, err)
		}
	}
}

func TestSecretIsPrivateAndNeverReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "secret")
	if _, err := LoadSecret(path); !errors.Is(err, ErrNoSecret) || !strings.Contains(err.Error(), path+": copy") {
		t.Errorf("a missing secret: %v", err)
	}
	made, err := CreateSecret(path)
	must(t, err)
	if _, err := CreateSecret(path); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second secret: %v", err)
	}
	loaded, err := LoadSecret(path)
	must(t, err)
	if !bytes.Equal(made.GossipKey(), loaded.GossipKey()) || bytes.Equal(made.GossipKey(), newSecret(t).GossipKey()) {
		t.Error("the key does not follow from the file")
	}
	info, err := os.Stat(path)
	must(t, err)
	if entries, _ := os.ReadDir(filepath.Dir(path)); info.Mode() != 0o600 || len(entries) != 1 {
		t.Errorf("mode %v, among %v", info.Mode(), entries)
	}
}

// Releases that derive other keys from one secret could not form a cluster. The values are HKDF-SHA-256 by RFC 5869.
func TestKeysAreFixedByTheSecretsText(t *testing.T) {
	const text, want = "0123456789abcdef0123456789abcdef", "8061fae15c048e4f4e38b7ea0f58abab1fc12fdfd186ee0dea02e2774148151b"
	const wantAuthority = "15f39d1a1fb79cda807dd3efeb4c5d14d7399922ae10fe04867463df374f8809"
	for _, variant := range []string{text, text + "\n", "\uFEFF" + text + "\r\n\r\n"} {
		secret, err := loadText(t, variant)
		must(t, err)
		if got := hex.EncodeToString(secret.GossipKey()); got != want {
			t.Errorf("%q gives %s", variant, got)
		}
		if got, _ := secret.authorityKey.Bytes(); hex.EncodeToString(got) != wantAuthority {
			t.Errorf("%q gives the authority %x", variant, got)
		}
	}
}

func TestWhatIsNoSecretIsRefused(t *testing.T) {
	for _, text := range []string{"", "hunter2", strings.Repeat(" ", 100), strings.Repeat("x", maxSecretBytes+1)} {
		if _, err := loadText(t, text); err == nil || !strings.Contains(err.Error(), "is no secret") {
			t.Errorf("%.20q: %v", text, err)
		}
	}
}
