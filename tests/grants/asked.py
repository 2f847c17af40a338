"""Short forms of what a call asked and was refused."""


def grants(requests):
    return [request.additional_permissions.to_dict() for request in requests]


def writes(*paths):
    return {"write": sorted(map(str, paths))}


def denials(result):
    return [(denial.op, denial.target) for denial in result.denials]


def succeeded(result):
    assert (result.status, result.exit_code) == ("completed", 0), result.model_output
    return result


def with_permissions(**permissions):
    return {"sandbox_permissions": "with_additional_permissions", "additional_permissions": permissions}
