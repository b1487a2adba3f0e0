def test_the_picture_comes_and_on_a_bad_day_only_an_alert(owner, machine):
    owner.sh("mkdir srv")
    owner.follow("A daily picture", {"/srv": machine.home / "srv"})
    owner.its_time_comes("disk")
    *_, picture = owner.news()
    assert picture.photo == (machine.home / "disk.png").read_bytes()
    assert picture.photo.startswith(b"\x89PNG")

    owner.sh("rmdir srv")
    owner.its_time_comes("disk")
    [alert] = owner.news()
    assert ("❌" in alert.text, alert.photo) == (True, None)
