package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// version is set by the Makefile. `go install` records the module's instead.
var version string

func versionName() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(version, info.Main.Version, "(devel)")
	}
	return cmp.Or(version, "(devel)")
}

func versionText() string {
	cgo, tags := false, []string(nil)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "CGO_ENABLED":
				cgo = setting.Value == "1"
			case "-tags":
				tags = strings.Split(setting.Value, ",")
			}
		}
	}
	backends := []string{"cpu"}
	for vendor, other := range map[string]string{"cuda": "rocm", "rocm": "cuda"} {
		if cgo && runtime.GOOS == "linux" && (slices.Contains(tags, vendor) || !slices.Contains(tags, other)) {
			backends = append(backends, vendor)
		}
	}
	slices.Sort(backends)
	return fmt.Sprintf("matmul %s (%s, %s/%s; back ends: %s)",
		versionName(), runtime.Version(), runtime.GOOS, runtime.GOARCH, strings.Join(backends, ", "))
}
