package server

import (
	"net"
	"net/url"
	"testing"
)

func TestURLOfListener(t *testing.T) {
	for ip, want := range map[string]url.URL{
		"0.0.0.0":   {Scheme: "http", Host: "localhost:81"},
		"::":        {Scheme: "http", Host: "localhost:81"},
		"::1":       {Scheme: "http", Host: "[::1]:81"},
		"127.0.0.1": {Scheme: "http", Host: "127.0.0.1:81"},
	} {
		if got := urlOf(&net.TCPAddr{IP: net.ParseIP(ip), Port: 81}); *got != want {
			t.Errorf("%s gave %v", ip, got)
		}
	}
}
