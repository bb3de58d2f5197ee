# This module runs the screen of pg_fastps --watch in tmux, where a test can send keys and read what is shown.
package Screen;

use strict;
use warnings;
use Exporter 'import';
use Fastpaths;

our @EXPORT = qw(use_tmux_beside tmux start_screen start_screen_with stop_screen send_keys screen_shows);

my @tmux_command;

# Gives the test a tmux server of its own, with its socket beside that of the database server.
sub use_tmux_beside
{
	my ($node) = @_;
	@tmux_command = ('tmux', '-u', '-f', '/dev/null', '-S', $node->host . '/tmux');
	return;
}

sub tmux
{
	my @arguments = @_;
	return scalar run_program(@tmux_command, @arguments);
}

END
{
	local $?;
	tmux('kill-server') if @tmux_command;
}

# Runs a command in a terminal of this size. When the command exits, the terminal stays open and shows "status N".
sub start_screen_with
{
	my ($width, $height, @command) = @_;
	my $script = '"$@"; echo "status $?"; exec cat';
	tmux('new-session', '-d', '-x', $width, '-y', $height, 'sh', '-c', $script, 'sh', @command);
	return;
}

# Like start_screen_with, but the command is pg_fastps with these arguments.
sub start_screen
{
	my ($width, $height, @arguments) = @_;
	return start_screen_with($width, $height, 'pg_fastps', @arguments);
}

sub stop_screen
{
	tmux('kill-server');
	my $has_exited = sub {
		my (undef, $errors) = run_program(@tmux_command, 'list-sessions');
		return $errors =~ /no server running/;
	};
	return wait_until('the tmux server has exited', $has_exited);
}

# Each key is a character, a text, or a name such as "Enter".
sub send_keys
{
	my @keys = @_;
	return tmux('send-keys', '--', @keys);
}

# Checks that the screen eventually matches the pattern. The optional $workload is run before each attempt.
sub screen_shows
{
	my ($pattern, $name, $workload) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my $get_screen = sub {
		$workload->() if $workload;
		return tmux('capture-pane', '-p', '-J');
	};
	return eventually_like($get_screen, $pattern, $name);
}

1;
