# vnc.pl PORT PASSWORD save FILE.png | click X Y
use strict;
use warnings;
use Net::VNC;

my ($port, $password, $action, @arguments) = @ARGV;
my $vnc = Net::VNC->new({hostname => "127.0.0.1", port => $port, password => $password});
$vnc->depth(24);
$vnc->login;
if ($action eq "click") {
  $vnc->mouse_move_to(@arguments);
  $vnc->mouse_click;
}
# The server answers in order, so by now it has had the click.
my $frame = $vnc->capture;
$frame->save(@arguments) if $action eq "save";
