package main

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/clawguest/clawguest/hub/outbound"
)

const publicURLVariable = "CLAWGUEST_HUB_PUBLIC_URL"

// parsePublicURL reads the flag's value, or else the variable's. It returns nil if there is neither.
func parsePublicURL(flag string) (page *url.URL, err error) {
	text := strings.TrimSpace(cmp.Or(flag, os.Getenv(publicURLVariable)))
	if text == "" {
		return page, nil
	}
	page, err = outbound.ParseURL(text)
	if err != nil || page.User != nil || strings.ContainsAny(text, "?#") {
		return nil, fmt.Errorf("--public-url and %s take the page's address, such as https://hub.example.com/agents, with no password, ? or #", publicURLVariable)
	}
	return page, nil
}

// ownURL returns the address that the hub listens on, or nil if that is every address of the machine.
func ownURL(address *net.TCPAddr, hasTLS bool) *url.URL {
	switch {
	case address.IP.IsUnspecified():
		return nil
	case hasTLS:
		return &url.URL{Scheme: "https", Host: address.String()}
	default:
		return &url.URL{Scheme: "http", Host: address.String()}
	}
}
