package apache

import (
	"context"
	"crypto/sha256"
	"encoding/xml"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/eosproc/eosproc/test/kit/process"
)

const copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"

// Jars returns a folder that holds the given Maven artifacts (group:artifact:version) and all that they
// need at run time, for use as `java -cp 'DIR/*'`. The first call resolves them from Maven Central into
// the user's cache folder. The folder appears whole or not at all, so processes may race to fill it.
func Jars(ctx context.Context, name string, coordinates ...string) (dir string, err error) {
	pom, err := pomFor(coordinates)
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no folder to keep the jars of %s in: %w", name, err)
	}
	sum := sha256.Sum256(pom)
	dir = filepath.Join(cache, "eosproc", fmt.Sprintf("%s-%x", name, sum[:4]))
	if exists(dir) {
		return dir, nil
	}
	if err := resolve(ctx, pom, dir); err != nil {
		return "", fmt.Errorf("cannot fetch %s: %w", strings.Join(coordinates, ", "), err)
	}
	return dir, nil
}

func resolve(ctx context.Context, pom []byte, dir string) error {
	mvn, err := findTool("mvn", "Maven")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(dir), "resolving-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	if err := os.WriteFile(filepath.Join(work, "pom.xml"), pom, 0o644); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, mvn, "--batch-mode", "--quiet", copyDependencies,
		"-DincludeScope=runtime", "-DoutputDirectory=jars")
	cmd.Dir = work
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("mvn: %w\n%s", err, lastLines(string(out)))
	}
	if err := os.Rename(filepath.Join(work, "jars"), dir); err != nil && !exists(dir) {
		return err
	}
	return nil
}

func pomFor(coordinates []string) ([]byte, error) {
	type artifact struct {
		Group   string `xml:"groupId"`
		Name    string `xml:"artifactId"`
		Version string `xml:"version"`
	}
	pom := struct {
		XMLName xml.Name `xml:"project"`
		Model   string   `xml:"modelVersion"`
		artifact
		Dependencies []artifact `xml:"dependencies>dependency"`
	}{Model: "4.0.0", artifact: artifact{"eosproc", "jars", "1"}}
	for _, coordinate := range coordinates {
		parts := strings.Split(coordinate, ":")
		if len(parts) != 3 {
			return nil, fmt.Errorf("%q is not a Maven coordinate: write group:artifact:version", coordinate)
		}
		pom.Dependencies = append(pom.Dependencies, artifact{parts[0], parts[1], parts[2]})
	}
	return xml.Marshal(pom)
}

func findTool(command, product string) (string, error) {
	path, err := exec.LookPath(command)
	if err != nil {
		return "", fmt.Errorf("%s is not on PATH: install %s (on Debian: apt-get install default-jdk-headless maven)", command, product)
	}
	return path, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// lastLines keeps enough of a Java program's output for a stack trace and its cause.
func lastLines(output string) string { return process.LastLines(output, 25) }
