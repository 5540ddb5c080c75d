// Package outbound sends the hub's own HTTP requests, whose URLs and
// headers are secrets: no redirect is followed, and no error includes a URL.
package outbound

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"time"
)

// ParseURL parses an http:// or https:// URL.
func ParseURL(text string) (*url.URL, error) {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errors.New("is not a URL such as https://host/path")
	}
	return parsed, nil
}

// IsCleartext reports whether a request to target would leave the machine unencrypted.
func IsCleartext(target *url.URL) bool {
	address, err := netip.ParseAddr(target.Hostname())
	loopback := target.Hostname() == "localhost" || err == nil && address.IsLoopback()
	return target.Scheme == "http" && !loopback
}

// Do sends the request, and returns a redirect as the response instead of following it.
func Do(request *http.Request, timeout time.Duration) (*http.Response, error) {
	client := http.Client{
		Timeout:       timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	request.Header.Set("User-Agent", "clawguest-hub")
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, withURL.Err
	}
	return response, err
}
