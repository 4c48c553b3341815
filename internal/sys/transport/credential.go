package transport

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// serverName is the name in every node's certificate, whatever its address. A node proves only that it holds the secret.
const serverName = "shuffled"

// epoch is the time at which all certificates are issued and verified, so that no machine's clock matters.
var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// A credential is what one end of a connection needs: the authority to trust, and its own certificate and key.
type credential struct {
	Authority   []byte `json:"authority"`
	Certificate []byte `json:"certificate"`
	Key         []byte `json:"key"`
}

// parseKey parses a P-256 key. That curve has the cheapest handshake, which matters because nodes connect most when they are busiest.
func parseKey(raw []byte) (*ecdsa.PrivateKey, error) {
	return ecdsa.ParseRawPrivateKey(elliptic.P256(), raw)
}

func template(subject pkix.Name) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      subject,
		NotBefore:    epoch,
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
		KeyUsage:     x509.KeyUsageDigitalSignature,
	}
}

func newAuthority(key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	authority := template(pkix.Name{CommonName: "shuffled authority"})
	authority.KeyUsage = x509.KeyUsageCertSign
	authority.IsCA, authority.BasicConstraintsValid, authority.MaxPathLenZero = true, true, true
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func nodeTemplate() *x509.Certificate {
	holder := template(pkix.Name{CommonName: serverName})
	holder.DNSNames = []string{serverName}
	holder.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	return holder
}

// jobTemplate is a worker's certificate. Its organizational unit is the job's ID, and it is not valid for a server.
func jobTemplate(job string) *x509.Certificate {
	worker := template(pkix.Name{CommonName: "worker", OrganizationalUnit: []string{job}})
	worker.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	return worker
}

func (s *Secret) issue(template *x509.Certificate, rawKey []byte) (*credential, error) {
	key, err := parseKey(rawKey)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, template, s.authority, key.Public(), s.authorityKey)
	return &credential{Authority: s.authority.Raw, Certificate: der, Key: rawKey}, err
}

// JobCredential returns what a worker passes to JobRoundTripper. It reveals nothing about the secret, and is valid only for HTTP. It names
// the job, and the server must restrict it to that job's data: see JobOf.
func (s *Secret) JobCredential(job string) ([]byte, error) {
	if job == "" {
		return nil, errors.New("a job's credential needs the job's ID")
	}
	rawKey := make([]byte, 32)
	rand.Read(rawKey)
	rawKey[0] >>= 1 // below the curve's order
	issued, err := s.issue(jobTemplate(job), rawKey)
	if err != nil {
		return nil, fmt.Errorf("issue a credential for job %s: %w", job, err)
	}
	return json.Marshal(issued)
}

// JobOf returns the job whose credential the peer showed. It returns "" for a holder of the secret,
// and for a nil state, which only a request from within the process has.
func JobOf(state *tls.ConnectionState) string {
	if state == nil || len(state.PeerCertificates) == 0 {
		return ""
	}
	if units := state.PeerCertificates[0].Subject.OrganizationalUnit; len(units) > 0 {
		return units[0]
	}
	return ""
}

// tlsConfig serves either end of a connection.
func (c *credential) tlsConfig() (*tls.Config, error) {
	authority, err := x509.ParseCertificate(c.Authority)
	if err != nil {
		return nil, err
	}
	key, err := parseKey(c.Key)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		CurvePreferences:            []tls.CurveID{tls.CurveP256},
		Certificates:                []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: key}},
		RootCAs:                     roots,
		ServerName:                  serverName,
		ClientCAs:                   roots,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		Time:                        func() time.Time { return epoch },
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}
