package probes

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/clawguest/clawguest/internal/homedir"
	"github.com/clawguest/clawguest/probes/internal/checkout"
)

// FindBrowser returns the configured browser if there is one, and else the first in the
// places where packages and Playwright install one. It does not search PATH, since agents' browser tools do not.
func FindBrowser(environ []string, configured string) (path string, found bool) {
	return findBrowser("/", environ, configured)
}

func findBrowser(root string, env checkout.Environ, configured string) (string, bool) {
	configured = homedir.Expand(configured, homedir.Find(env.Get))
	if configured != "" {
		return configured, usableBrowser(root, configured)
	}
	for _, path := range browserPlaces(root, env) {
		if usableBrowser(root, path) {
			return path, true
		}
	}
	return "", false
}

const snapChromium = "snap/bin/chromium"

func browserPlaces(root string, env checkout.Environ) (places []string) {
	for _, path := range []string{
		"usr/bin/google-chrome", "usr/bin/google-chrome-stable", "usr/bin/chrome", "opt/google/chrome/chrome",
		"usr/bin/brave-browser", "usr/bin/brave-browser-stable", "usr/bin/brave", "snap/bin/brave", "opt/brave.com/brave/brave-browser",
		"usr/bin/microsoft-edge", "usr/bin/microsoft-edge-stable",
		"usr/bin/chromium", "usr/bin/chromium-browser", "usr/lib/chromium/chromium", "usr/lib/chromium-browser/chromium-browser", snapChromium,
	} {
		places = append(places, filepath.Join(root, path))
	}
	for _, cache := range []string{env.Get("PLAYWRIGHT_BROWSERS_PATH"), filepath.Join(env.Get("HOME"), ".cache", "ms-playwright")} {
		if !filepath.IsAbs(cache) {
			continue
		}
		builds, _ := os.ReadDir(cache)
		for _, build := range builds {
			if dir := filepath.Join(cache, build.Name()); strings.HasPrefix(build.Name(), "chromium-") {
				places = append(places, filepath.Join(dir, "chrome-linux64", "chrome"), filepath.Join(dir, "chrome-linux", "chrome"))
			}
		}
	}
	return places
}

// usableBrowser reports whether path is a browser that can run. Ubuntu's chromium-browser is
// a short script that in a container only asks for the snap to be installed.
func usableBrowser(root, path string) bool {
	if !executable(path) {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	start := make([]byte, 512)
	n, _ := file.Read(start)
	return !strings.Contains(string(start[:n]), snapChromium) || executable(filepath.Join(root, snapChromium))
}
