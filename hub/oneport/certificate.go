package oneport

import (
	"crypto/tls"
	"fmt"
	"os"
	"sync"
	"time"
)

// TLSConfig serves the certificate in a pair of PEM files, and reads them again
// when they change, so that a renewal needs no restart. If a changed pair cannot
// be used, it calls warn once and keeps the previous certificate.
func TLSConfig(certFile, keyFile string, warn func(error)) (*tls.Config, error) {
	pair := &keyPair{files: [2]string{certFile, keyFile}}
	if err := pair.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair.mu.Lock()
			defer pair.mu.Unlock()
			if err := pair.refresh(); err != nil {
				warn(err)
			}
			return pair.certificate, nil
		},
	}, nil
}

type keyPair struct {
	files [2]string

	mu          sync.Mutex
	modified    [2]time.Time
	certificate *tls.Certificate
}

func (p *keyPair) refresh() error {
	var modified [2]time.Time
	for i, file := range p.files {
		if info, err := os.Stat(file); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if p.certificate != nil && modified == p.modified {
		return nil
	}
	p.modified = modified
	certificate, err := tls.LoadX509KeyPair(p.files[0], p.files[1])
	if err != nil {
		return fmt.Errorf("cannot load the certificate %s with the key %s: %w", p.files[0], p.files[1], err)
	}
	p.certificate = &certificate
	return nil
}
