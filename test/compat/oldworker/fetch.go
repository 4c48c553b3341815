package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// fetch gets a reducer's segments in each way that a released one may: from the folder, by one request for all,
// and resumed at an offset. It also asks for one that is not there.
func (a *attempt) fetch() error {
	client, err := a.client()
	if err != nil {
		return fmt.Errorf("the credential: %w", err)
	}
	var whole, resumed []string
	for _, s := range a.sources {
		local, err := os.ReadFile(filepath.Join(s.Dir, "output"))
		if err != nil {
			return err
		}
		a.heard.Local = append(a.heard.Local, local)
		whole = append(whole, fmt.Sprintf(`{"attempt":%q,"index_sum":%d}`, s.Attempt, s.IndexSum))
		resumed = append(resumed, fmt.Sprintf(`{"attempt":%q,"index_sum":%d,"offset":5}`, s.Attempt, s.IndexSum))
	}
	for _, segments := range [][]string{whole, resumed, {`{"attempt":"0-map-00099-1.1","index_sum":1}`}} {
		answer, err := a.post(client, segments)
		if err != nil {
			return err
		}
		if len(answer) > 2 && answer[0] == 1 && int(answer[1]) == len(answer)-2 {
			answer = answer[:1] // a refusal, whose wording is free
		}
		a.heard.Fetched = append(a.heard.Fetched, answer)
	}
	return nil
}

func (a *attempt) post(client *http.Client, segments []string) ([]byte, error) {
	partition, err := strconv.Atoi(strings.Split(a.Run.Attempt, "-")[2])
	if err != nil {
		return nil, err
	}
	addr := a.sources[0].Addr
	if addr == "" {
		return nil, errors.New("a source has no address")
	}
	body := fmt.Sprintf(`{"partition":%d,"segments":[%s]}`, partition, strings.Join(segments, ","))
	response, err := client.Post("https://"+addr+"/v1/shuffle/"+a.Run.Job, "application/json", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the fetch %s got %s", body, response.Status)
	}
	return io.ReadAll(response.Body)
}

func (a *attempt) client() (*http.Client, error) {
	var credential struct{ Authority, Certificate, Key []byte }
	if err := json.Unmarshal(a.Run.Credential, &credential); err != nil {
		return nil, err
	}
	authority, err := x509.ParseCertificate(credential.Authority)
	if err != nil {
		return nil, err
	}
	key, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), credential.Key)
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{
		MinVersion:       tls.VersionTLS13,
		CurvePreferences: []tls.CurveID{tls.CurveP256},
		Certificates:     []tls.Certificate{{Certificate: [][]byte{credential.Certificate}, PrivateKey: key}},
		RootCAs:          roots,
		ServerName:       "shuffled",
		NextProtos:       []string{"http/1.1"},
		Time:             func() time.Time { return time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC) },
	}}}, err
}
