from ingress.platform.digests import mask, mask_ids


def test_line_ids_are_masked_however_they_are_typed_and_digests_are_left_whole():
    user, group, ingress_id = "U" + "1a" * 16, "C" + "2b" * 16, "0c" + "3" * 62
    text = f"id{user} {user.lower()} {group} {group.lower()} {ingress_id}"
    assert mask_ids(text) == f"id{mask(user)} {mask(user)} {mask(group)} {mask(group)} {ingress_id}"
