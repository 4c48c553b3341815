package transport

import (
	"crypto/ed25519"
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

// serverName is the name of every node, whatever its address: what a node proves is that it holds the secret.
const serverName = "shuffled"

// Certificates are made and checked at this one moment, so no machine's clock matters.
var epoch = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

// A credential is what one end of a connection needs: whom to trust, and how to prove itself.
type credential struct {
	Authority   []byte `json:"authority"`
	Certificate []byte `json:"certificate"`
	Seed        []byte `json:"seed"`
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

func newAuthority(key ed25519.PrivateKey) (*x509.Certificate, error) {
	authority := template(pkix.Name{CommonName: "shuffled authority"})
	authority.KeyUsage = x509.KeyUsageCertSign
	authority.IsCA, authority.BasicConstraintsValid, authority.MaxPathLenZero = true, true, true
	der, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

func holderTemplate() *x509.Certificate {
	holder := template(pkix.Name{CommonName: serverName})
	holder.DNSNames = []string{serverName}
	holder.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	return holder
}

// A job's certificate names the job as its unit, and cannot pass for a server's.
func jobTemplate(job string) *x509.Certificate {
	worker := template(pkix.Name{CommonName: "worker", OrganizationalUnit: []string{job}})
	worker.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	return worker
}

func (s *Secret) issue(template *x509.Certificate, seed []byte) (*credential, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, s.authority, ed25519.NewKeyFromSeed(seed).Public(), s.authorityKey)
	return &credential{Authority: s.authority.Raw, Certificate: der, Seed: seed}, err
}

// JobCredential returns what a worker passes to JobRoundTripper. It reveals nothing of the secret, is good for HTTP
// only, and names the job to the server, which must limit it to that job: see JobOf.
func (s *Secret) JobCredential(job string) ([]byte, error) {
	if job == "" {
		return nil, errors.New("a job's credential needs the job's ID")
	}
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	issued, err := s.issue(jobTemplate(job), seed)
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
	if len(c.Seed) != ed25519.SeedSize {
		return nil, errors.New("its key is damaged")
	}
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{c.Certificate}, PrivateKey: ed25519.NewKeyFromSeed(c.Seed)}},
		RootCAs:                     roots,
		ServerName:                  serverName,
		ClientCAs:                   roots,
		ClientAuth:                  tls.RequireAndVerifyClientCert,
		Time:                        func() time.Time { return epoch },
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}, nil
}
